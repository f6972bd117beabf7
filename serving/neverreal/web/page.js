const FAKES = 30;
const CLASSES_SHOWN = 6;
const KEY_STORE = "neverreal-api-key";

const $ = (id) => document.getElementById(id);
let model; // the reply of /model
let classifiers; // its [name, card] pairs, the default first
let shown; // the label and seed of the sheet
let picture; // the file being classified

/** Children that are strings become text, never markup. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const percent = (fraction) => `${(100 * fraction).toFixed(1)}%`;
const address = (route, query) => new URL(`${route}?${new URLSearchParams(query)}`, location.href);

async function call(url, options) {
  const key = sessionStorage.getItem(KEY_STORE);
  // A header holds bytes, and the service compares the key's UTF-8.
  const bytes = key && String.fromCharCode(...new TextEncoder().encode(key));
  const headers = key ? { authorization: `Bearer ${bytes}` } : {};
  const response = await fetch(url, { ...options, headers }).catch(() => {
    throw new Error("The service did not answer. Check that it is running, then try again.");
  });
  if (response.ok) return response;
  if (response.status === 401) {
    sessionStorage.removeItem(KEY_STORE);
    $("panels").hidden = true;
    $("unlock").hidden = false;
    $("key").select();
    throw new Error(key ? "That API key was refused." : "");
  }
  const reply = await response.json().catch(() => ({}));
  throw new Error(reply.detail ?? `The service answered ${response.status}.`);
}

/** Wraps `work` so that a new call cancels the last, and a failure shows in `errorId`. */
function action(errorId, busyId, work) {
  let latest;
  return async (...inputs) => {
    latest?.abort();
    const { signal } = (latest = new AbortController());
    $(errorId).textContent = "";
    $(busyId).ariaBusy = "true";
    try {
      await work(signal, ...inputs);
    } catch (error) {
      if (!signal.aborted) $(errorId).textContent = error.message;
    }
    if (!signal.aborted) $(busyId).ariaBusy = "false";
  };
}

function curl(...words) {
  const quoted = (word) => (/^[\w@.-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  const key = sessionStorage.getItem(KEY_STORE) ? ['-H "Authorization: Bearer $NEVERREAL_API_KEY"'] : [];
  return ["curl", ...key, ...words.map(String).map(quoted)].join(" ");
}

const start = action("page-error", "panels", async (signal) => {
  model = await (await call("model", { signal })).json();
  const size = `${model.image_size} × ${model.image_size} px`;
  $("about").textContent = [model.dataset.name, `${model.classes.length} classes`, size].join(" · ");
  $("credit").textContent = model.dataset.credit && `Training data: ${model.dataset.credit}`;
  const isDefault = ([name]) => name === model.default_classifier;
  classifiers = Object.entries(model.classifiers).sort((a, b) => isDefault(b) - isDefault(a));
  const backbones = [model.generator, ...Object.values(model.classifiers)].flatMap((card) => card?.backbones ?? []);
  const credits = [...new Set(backbones.map(({ name, licence }) => `${name} (${licence})`))].join(", ");
  $("backbones").textContent = credits && `Pretrained networks: ${credits}`;
  $("caveat").textContent =
    `A classifier always chooses among its ${model.classes.length} classes: a picture of anything ` +
    "else still gets one of their names, sometimes with a high probability. " +
    "The range under an accuracy is its 95% interval.";
  $("warnings").replaceChildren(...model.warnings.map((warning) => element("li", {}, warning)));
  $("not-generated").replaceChildren(...model.not_generated.map((reason) => element("li", {}, reason)));
  const drawn = model.classes.filter((name) => model.generator && !Object.hasOwn(model.generator.withheld, name));
  $("panels").classList.toggle("draws-nothing", !drawn.length);
  $("panels").classList.toggle("many", classifiers.length > 3);
  $("classes").replaceChildren(
    ...drawn.map((value, index) =>
      element("label", {}, element("input", { type: "radio", name: "label", value, checked: !index }), value),
    ),
  );
  showClassifiers();
  showAnswers([]);
  const unlocked = !$("unlock").hidden;
  $("unlock").hidden = true;
  $("panels").hidden = false;
  if (unlocked) $("classes").querySelector("input")?.focus();
  if (drawn.length) generate();
});

const generate = action("generate-error", "sheet", async (signal) => {
  const label = $("classes").querySelector(":checked").value;
  const asked = $("seed").value.trim();
  const query = { label, count: FAKES, format: "json", ...(asked && { seed: asked }) };
  const response = await call(address("generate", query), { signal });
  const { images } = await response.json();
  // As text, because a JavaScript number would round a large seed.
  const seed = ($("seed").value = response.headers.get("x-seed"));
  shown = { label, count: FAKES, seed };
  $("generate-curl").textContent = curl(address("generate", shown), "-o", `fakes-${seed}.png`);
  $("sheet").replaceChildren(...images.map((png, index) => fake(png, label, seed, index)));
  if (!picture) $("sheet").firstChild.click();
});

function fake(png, label, seed, index) {
  const image = element("img", { src: `data:image/png;base64,${png}`, alt: `Fake ${label} ${index + 1}` });
  const button = element("button", { type: "button", tabIndex: index ? -1 : 0, ariaPressed: "false" }, image);
  button.onclick = (event) => {
    const bytes = Uint8Array.from(atob(png), (character) => character.charCodeAt(0));
    const name = `${seed}-${String(index).padStart(6, "0")}.png`; // as in the zip
    classify(new File([bytes], name, { type: "image/png" }), button);
    // On a phone the answers are below the sheet. Keyboard users keep their place.
    if (event.detail) $("results").scrollIntoView({ block: "nearest" });
  };
  return button;
}

const download = action("generate-error", "seed-form", async (signal, format) => {
  if (!shown) return;
  const name = `fakes-${shown.seed}.${format}`;
  const response = await call(address("generate", { ...shown, format }), { signal });
  const href = URL.createObjectURL(await response.blob());
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
});

const classify = action("classify-error", "results", async (signal, file, fakeButton) => {
  showPicture((picture = file), fakeButton);
  showAnswers([]);
  if (file.size > model.limits.upload_bytes) {
    throw new Error(`This file is over the limit of ${model.limits.upload_bytes >> 20} MB; shrink it.`);
  }
  const answers = await Promise.all(
    classifiers.map(async ([classifier]) => {
      const response = await call(address("classify", { classifier }), { method: "POST", body: file, signal });
      return response.json();
    }),
  );
  signal.throwIfAborted();
  showAnswers(answers);
});

function showPicture(file, fakeButton) {
  for (const button of $("sheet").children) button.ariaPressed = String(button === fakeButton);
  URL.revokeObjectURL($("preview").src);
  const href = URL.createObjectURL(file);
  Object.assign($("preview"), { src: href, hidden: false });
  Object.assign($("save"), { href, download: file.name, hidden: !fakeButton });
  $("picture-name").textContent = `Showing ${fakeButton ? fakeButton.firstChild.alt.replace("F", "f") : file.name}.`;
  const url = address("classify", { classifier: model.default_classifier });
  $("classify-curl").textContent = curl("--data-binary", `@${file.name}`, url);
}

/** A table row: `fill(card, index)` gives the contents of each classifier's cell. */
function row(heading, fill, tag = "td") {
  const cells = classifiers.map(([className, card], index) =>
    element(tag, { className }, ...fill(card, index)),
  );
  return element("tr", {}, element("th", { scope: "row" }, heading), ...cells);
}

function showClassifiers() {
  const several = classifiers.length > 1;
  $("classify-hint").textContent = several
    ? `${classifiers.length} classifiers look at one picture. The default answers callers that name none.`
    : "";
  const title = (card, index) => [
    element("strong", {}, classifiers[index][0]),
    element("small", { className: "default" }, several && !index ? "default" : ""),
    element("small", {}, card.learned_from),
  ];
  $("results").tHead.replaceChildren(row("Classifier", title, "th"));
  const sets = new Set(classifiers.flatMap(([, card]) => Object.keys(card.accuracies)));
  $("results").tFoot.replaceChildren(...[...sets].map(accuracyRow));
}

/** Balanced where every classifier has it: with a rare class, plain accuracy flatters. */
function accuracyRow(set) {
  const balanced = classifiers.every(([, card]) => card.accuracies[set]?.balanced_accuracy != null);
  const [heading, prefix] = balanced ? ["Balanced accuracy", "balanced_"] : ["Accuracy", ""];
  return row(`${heading}, ${set.replaceAll(/[-_]/g, " ")}`, ({ accuracies: { [set]: measured } }) => {
    if (!measured) return ["–"];
    const [accuracy, low, high] = ["accuracy", "low", "high"].map((name) => measured[prefix + name]);
    return [
      element("strong", {}, percent(accuracy)),
      element("small", {}, low == null ? "" : `${(100 * low).toFixed(1)}–${percent(high)}`),
      element("small", {}, `${measured.images.toLocaleString("en")} images`),
    ];
  });
}

function showAnswers(answers) {
  const highest = (name) => Math.max(0, ...answers.map((answer) => answer.probabilities[name]));
  const likeliest = model.classes.toSorted((a, b) => highest(b) - highest(a)).slice(0, CLASSES_SHOWN);
  const labels = row("Answer", (card, index) => [answers[index]?.label ?? "–"]);
  labels.className = "answers";
  const rows = model.classes
    .filter((name) => likeliest.includes(name))
    .map((name) => row(name, (card, index) => [probability(answers[index], name)]));
  if (classifiers.some(([, card]) => card.familiar_below != null)) {
    const word = (familiar) => (familiar == null ? "–" : familiar ? "yes" : "no");
    rows.push(row("Looks familiar", (card, index) => [word(answers[index]?.familiar)]));
  }
  $("results").tBodies[0].replaceChildren(labels, ...rows);
  $("spoken").textContent = answers.map((answer) => `${answer.classifier}: ${answer.label}.`).join(" ");
}

function probability(answer, name) {
  const share = answer && percent(answer.probabilities[name]);
  const bar = element("div", { className: "bar" });
  bar.style.setProperty("--share", share ?? "0%");
  const className = answer?.label === name ? "chosen" : "";
  return element("div", { className }, element("span", { className: "share" }, share ?? "–"), bar);
}

function moveInSheet(event) {
  const buttons = [...$("sheet").children];
  const here = buttons.indexOf(event.target);
  const columns = getComputedStyle($("sheet")).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
  const next = buttons[here + step];
  if (!next) return;
  event.preventDefault();
  event.target.tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
}

async function copy(button) {
  const code = button.previousElementSibling;
  // The clipboard is closed to pages on plain HTTP from another machine, so select it instead.
  getSelection().selectAllChildren(code);
  const copied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
  button.textContent = copied || document.execCommand("copy") ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

function receive(event, transfer) {
  if (!transfer.files.length) return;
  event.preventDefault();
  if (model) classify(transfer.files[0]);
}

$("unlock").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem(KEY_STORE, $("key").value.trim());
  start();
};
$("seed-form").onsubmit = (event) => {
  event.preventDefault();
  generate();
};
$("seed").onchange = $("classes").onchange = () => generate();
$("shuffle").onclick = () => {
  $("seed").value = "";
  generate();
};
$("sheet").onkeydown = moveInSheet;
$("preview").onerror = () => ($("preview").hidden = true); // the service reads more formats than a browser
// Only phones and tablets open a camera; elsewhere it would be a second file dialog.
document.querySelector("[data-input=camera]").hidden = !navigator.maxTouchPoints;
for (const button of document.querySelectorAll("[data-format]")) {
  button.onclick = () => download(button.dataset.format);
}
for (const button of document.querySelectorAll("[data-input]")) {
  const input = $(button.dataset.input);
  button.onclick = () => input.click();
  input.onchange = () => {
    if (input.files.length) classify(input.files[0]);
    input.value = ""; // so that the same file can be chosen again
  };
}
for (const button of document.querySelectorAll(".command button")) button.onclick = () => copy(button);
addEventListener("paste", (event) => receive(event, event.clipboardData));
addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
});
addEventListener("dragleave", () => document.body.classList.remove("dragging"));
addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  receive(event, event.dataTransfer);
});

start();
