// The what-if panel: the probabilities and the waterfall, which follow the controls.

const SHOWN_FIELDS = 24;
const SHOWN_CLASSES = 4;
const SHOWN_STEPS = 8;
const WIDEST_LOG_ODDS = 30;

const controls = model.fields.map(makeControl);
const expanded = { classes: false, steps: false };

function offerMore(what, needed, label) {
  const button = byId(`more-${what}`);
  button.hidden = !needed;
  button.textContent = expanded[what] ? "Show fewer" : label;
  button.setAttribute("aria-expanded", expanded[what]);
}

function drawChances(chances, ranked) {
  const rows = ranked.map((c, rank) => {
    const row = make(
      "li",
      { hidden: !expanded.classes && rank >= SHOWN_CLASSES },
      make("span.name", { title: model.classes[c] }, model.classes[c]),
      make("span.track", {}, bar(0, chances[c], true)),
      text("span.figure", percent(chances[c])),
    );
    Object.assign(row.dataset, { class: model.classes[c], probability: chances[c] });
    return row;
  });
  byId("chances").replaceChildren(...rows);
  offerMore("classes", classCount > SHOWN_CLASSES, `Show all ${classCount} outcomes`);
}

// Among many classes, what a term does depends on which classes still compete. So
// each of the first few is the one that takes the longest step from where the last one ended.
function strongestFirst(items, c) {
  const ranked = [];
  let [left, scores] = [items, model.start];
  while (left.length && ranked.length < SHOWN_STEPS) {
    left = left.map((item) => ({ ...item, size: Math.abs(evidence(item.logs, c, scores)) }));
    ranked.push(left.sort((a, b) => b.size - a.size || 0).shift());
    scores = plus(scores, ranked.at(-1).logs);
  }
  return [...ranked, ...left];
}

function formatCell(field, cell) {
  if (cell === UNKNOWN) return NOT_KNOWN;
  return cell === BLANK ? "blank" : controls[field].format(cell);
}

// An item's name, and the smaller line under it.
function describe({ term, cells, word }) {
  if (word !== undefined) return { name: word, value: model.fields.length > 1 ? `in ${term.name}` : "" };
  if (term.shape === "combinations") return { name: "Seen before", value: "a row with these values" };
  const axis = term.axes?.[0];
  const value = axis?.cycle
    ? axis.cycle.phrase.replace("{}", axis.cycle.labels[indexOn(axis, cells[0]) - 1])
    : term.fields.map((field, i) => formatCell(field, cells[i])).join(" and ");
  return { name: term.name, value };
}

// The strongest items one at a time and then the rest together, with the scores after each.
function steps(items, c) {
  const ranked = strongestFirst(items, c).map((item) => ({ ...describe(item), logs: item.logs }));
  if (ranked.length > SHOWN_STEPS && !expanded.steps) {
    const rest = ranked.splice(SHOWN_STEPS - 1);
    const logs = rest.map((item) => item.logs).reduce(plus);
    ranked.push({ name: `The other ${grouped(rest.length)} clues`, value: "added together", logs });
  }
  let scores = model.start;
  return [{ name: "Before any clue", value: "the starting point" }, ...ranked].map((step) => {
    const from = logOdds(orPrior(scores), c);
    if (step.logs) scores = plus(scores, step.logs);
    return { ...step, from, to: logOdds(orPrior(scores), c), chance: probabilities(scores)[c] };
  });
}

// Chances to label along the waterfall, outwards from the middle while there is room.
function ticks(position) {
  const kept = [];
  for (const chance of [50, 90, 10, 99, 1, 75, 25, 99.9, 0.1, 99.99, 0.01, 60, 40, 70, 30]) {
    const at = position(Math.log(chance / (100 - chance)));
    if (at > 0.03 && at < 0.97 && kept.every((tick) => Math.abs(tick.at - at) > 0.21)) {
      kept.push({ at, label: `${chance}%` });
    }
  }
  return kept;
}

function drawWaterfall(all) {
  const ends = all.map((step) => clamp(step.to, -WIDEST_LOG_ODDS, WIDEST_LOG_ODDS));
  const finite = ends.filter((_, i) => Number.isFinite(all[i].to));
  const [least, most] = [Math.min(-0.5, ...finite), Math.max(0.5, ...finite)];
  const margin = (most - least) * (finite.length < ends.length ? 0.3 : 0.06);
  const position = (x) => clamp((x - least + margin) / (most - least + 2 * margin), 0, 1);
  const marks = ticks(position);
  const rows = all.map(({ name, value, logs, from, to, chance }) => {
    const move = to - from || 0;
    const track = make("td.track", {}, ...marks.map(({ at }) => mark("span.rule", at)));
    if (logs) track.append(bar(position(from), position(to), move >= 0));
    track.append(mark("span.dot", position(to)));
    const clue = make("th", { scope: "row", title: `${name} ${value}` });
    clue.append(text("span.name", name), " ", text("span.value", value));
    const settled = !move && !Number.isFinite(to);
    const side = move >= 0 ? "for" : "against";
    const odds = text(`td.figure.${side}`, logs && !settled ? factor(move) : "");
    return make("tr", {}, clue, track, odds, text("td.figure", percent(chance)));
  });
  byId("steps").replaceChildren(...rows);
  byId("scale").replaceChildren(...marks.map(({ at, label }) => mark("span.tick", at, label)));
}

function rescore() {
  const items = itemise(controls.map((control) => control.read()));
  const scores = items.map((item) => item.logs).reduce(plus, model.start);
  const chances = probabilities(scores);
  const ranked = [...chances.keys()].sort((a, b) => chances[b] - chances[a]);
  for (const answer of document.querySelectorAll(".answer")) {
    const chance = `${percent(chances[ranked[0]])} chance`;
    answer.replaceChildren(text("strong", model.classes[ranked[0]]), " ", text("span", chance));
  }
  byId("impossible").hidden = !impossible(scores);
  drawChances(chances, ranked);
  const explained = byId("explained");
  const c = explained.value === "" ? ranked[0] : Number(explained.value);
  explained.options[0].text = `${model.classes[ranked[0]]} (predicted)`;
  drawWaterfall(steps(items, c));
  offerMore("steps", items.length > SHOWN_STEPS, `Show all ${items.length} clues`);
}

function resetAll(typical) {
  controls.forEach((control) => control.reset(typical));
  rescore();
}

async function startTextBoxes() {
  try {
    await loadWordTables();
  } catch (error) {
    byId("no-words").hidden = false;
    throw error;
  }
  controls.forEach((control) => control.enable?.());
  rescore();
}

function startWhatIf() {
  const elements = controls.map((control) => control.element);
  const names = model.fields.map((field) => field.name);
  byId("fields").append(...elements);
  shortlist(elements, names, SHOWN_FIELDS, byId("more-fields"), byId("find-field"));
  byId("explained").append(...classOptions());
  if (classCount === 2) byId("explained").value = model.defaultClass;
  for (const id of ["fields", "explained"]) byId(id).addEventListener("input", rescore);
  byId("fields").addEventListener("submit", (event) => event.preventDefault());
  byId("typical").hidden = model.fields.every((field) => field.input === "text");
  byId("typical").addEventListener("click", () => resetAll(true));
  byId("clear").addEventListener("click", () => resetAll(false));
  for (const what of Object.keys(expanded)) {
    const button = byId(`more-${what}`);
    button.addEventListener("click", () => {
      expanded[what] = !expanded[what];
      rescore();
      button.scrollIntoView({ block: "nearest" });
    });
  }
  // After Back, a browser may put values into the controls without raising an input event.
  addEventListener("pageshow", rescore);
  resetAll(true);
  if (model.alphabet) startTextBoxes();
}

if (controls.length) startWhatIf();
