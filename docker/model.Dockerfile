# A serving image with a model folder (the build context) in it. Unlike a mounted folder, the
# copy is readable by the image's user and stays whole while a study replaces the original.
ARG IMAGE=neverreal-torchserve:cpu
FROM ${IMAGE}
COPY --chown=10001 . /model
