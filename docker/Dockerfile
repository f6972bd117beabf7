# Targets: prometheus, serve, train, torchserve. `make images` builds them all.
#
# This file also builds without BuildKit. That builder runs every stage above its target, forgets
# arguments between stages and may compare every file at every step: hence light stages first,
# a repeated ARG, and few steps on top of torch.
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${BASE_IMAGE} AS base
ARG APT_SOURCE
COPY docker/apt-install /usr/local/sbin/
RUN echo "$APT_SOURCE" >/etc/apt/build-source \
 && apt-install python3 \
 && useradd --uid 10001 --home-dir /tmp --shell /usr/sbin/nologin neverreal
# HOME and USER let any user id run the images, with or without a passwd entry.
ENV PATH=/opt/neverreal/bin:$PATH HOME=/tmp USER=neverreal LANG=C.UTF-8 PYTHONUNBUFFERED=1 \
    UV_NO_CACHE=1 UV_PYTHON_DOWNLOADS=never
COPY --chown=10001 docker/healthy.py /usr/local/bin/healthy
ENTRYPOINT ["neverreal"]


FROM base AS prometheus-package
RUN apt-install prometheus \
 && mkdir /out \
 && cp -rL --parents /usr/bin/prometheus /usr/share/prometheus /out \
 && install -d -o neverreal /out/prometheus


FROM base AS prometheus
COPY --from=prometheus-package /out /
COPY --chown=10001 docker/prometheus.yml /etc/prometheus/prometheus.yml
USER 10001
EXPOSE 9090
HEALTHCHECK --interval=5s CMD ["healthy", "9090", "/-/ready"]
ENTRYPOINT ["prometheus", "--config.file=/etc/prometheus/prometheus.yml", "--storage.tsdb.path=/prometheus"]


FROM base AS tools
WORKDIR /src
RUN apt-install python3-pip
ARG PACKAGE_INDEX
COPY constraints.txt ./
RUN pip install --quiet --break-system-packages --root-user-action ignore -c constraints.txt uv \
        ${PACKAGE_INDEX:+--index-url "$PACKAGE_INDEX"} --trusted-host offline.invalid \
 && uv venv /opt/neverreal


FROM tools AS lock
ARG PACKAGE_INDEX GPU TORCH=cpu
COPY docker/lock.sh docker/with-torch.sh pyproject.toml ./
RUN ./lock.sh /lock ${PACKAGE_INDEX:+--default-index "$PACKAGE_INDEX"}


# The project alone. Each image takes it last, so a change of source redoes one small layer.
FROM tools AS project
ARG PACKAGE_INDEX
COPY . .
RUN uv pip install --no-deps --compile-bytecode --build-constraints constraints.txt \
        ${PACKAGE_INDEX:+--default-index "$PACKAGE_INDEX"} --python /opt/neverreal .


FROM base AS installer
COPY --from=tools /usr/local/bin/uv /usr/local/bin/
COPY docker/pip-install /usr/local/sbin/


FROM installer AS serve-packages
COPY --from=lock /lock/pylock.serve.toml /lock/
RUN pip-install serve


FROM base AS serve
COPY --from=serve-packages /opt/neverreal /opt/neverreal
USER 10001
EXPOSE 8000
HEALTHCHECK --interval=5s --start-period=30s CMD ["healthy", "8000", "/readyz"]
CMD ["serve", "--host", "0.0.0.0"]
COPY --from=project /opt/neverreal /opt/neverreal


FROM tools AS weights
ARG PACKAGE_INDEX HF_ENDPOINT WEIGHTS
COPY docker/weights.py training/neverreal_training/engine/hub.py ./
RUN uv tool run --quiet --constraints constraints.txt ${PACKAGE_INDEX:+--default-index "$PACKAGE_INDEX"} \
        --from huggingface-hub python weights.py hub.py /opt/weights $WEIGHTS


# Installed in place and shared by the next two images: a copy would cost as much again.
FROM installer AS torch
COPY --from=lock /lock/pylock.torch.toml /lock/
RUN pip-install torch


FROM torch AS train
COPY --from=lock /lock/pylock.train.toml /lock/
RUN apt-install ca-certificates git && pip-install train
COPY --from=weights /opt/weights /opt/weights
ENV NEVERREAL_WEIGHTS=/opt/weights
USER 10001
COPY --from=project /opt/neverreal /opt/neverreal


FROM torch AS torchserve
COPY --from=lock /lock/pylock.torchserve.toml /lock/
RUN apt-install openjdk-17-jre-headless && pip-install torchserve
USER 10001
EXPOSE 8000
HEALTHCHECK --interval=5s --start-period=180s CMD ["healthy", "8000", "/readyz"]
CMD ["serve", "--host", "0.0.0.0", "--backend", "torchserve"]
COPY --from=project /opt/neverreal /opt/neverreal
