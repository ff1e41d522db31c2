// A card for each column: what its values say for and against one class.

const SHOWN_CARDS = 12;
const SHOWN_VALUES = 8;
const MOST_UNFOLDED = 10;
const SHOWN_WORD_LISTS = 6;
const FEW_ROWS = 30;
const CURVE_POINTS = 160;
const STRONGEST_DRAWN = Math.log(1000);

// The move that fills a card. It has a floor, so that a weak column does not look strong.
function limitOf(moves) {
  const finite = moves.filter(Number.isFinite).map(Math.abs);
  const room = finite.length < moves.length ? 2 : 1;
  return clamp(room * Math.max(0, ...finite), Math.log(3), STRONGEST_DRAWN);
}

function evidenceBars(items, zero = 0.5) {
  const moves = items.map((item) => item.move);
  const limit = zero ? limitOf(moves) : Math.max(...moves);
  const lines = items.map(({ label, move, rows, aside }) => {
    const end = zero + (1 - zero) * clamp(move / limit, -1, 1);
    const name = text("span.name", label);
    // A long bar that rests on a handful of rows should not pass for a finding.
    aside ??= rows < FEW_ROWS && counted(rows, "row");
    if (aside) name.append(" ", text("small", `(${aside})`));
    return make(
      "li",
      { title: rows === undefined ? label : `${label}: ${counted(rows, "row")}` },
      name,
      make("span.track", {}, mark("span.rule", zero), bar(zero, end, move >= 0)),
      text(`span.figure.${move >= 0 ? "for" : "against"}`, factor(move)),
    );
  });
  return make("ul.bars", {}, ...lines);
}

// What draw(false) makes, and a button that swaps it for what draw(true) makes.
function unfolding(draw, label) {
  const body = make("div", {}, ...draw(false));
  const button = make("button.link", { type: "button", ariaExpanded: false }, label);
  button.addEventListener("click", () => {
    const all = button.ariaExpanded !== "true";
    body.replaceChildren(...draw(all));
    Object.assign(button, { ariaExpanded: all, textContent: all ? "Show fewer" : label });
    button.scrollIntoView({ block: "nearest" });
  });
  return [body, button];
}

function barsCard({ chart }, c) {
  const n = chart.labels.length;
  if (!n && !chart.blank) return [text("small", "No value was common enough to show.")];
  if (n <= MOST_UNFOLDED) return valueBars(chart, c, n);
  const label = n < chart.count ? `Show ${n}` : `Show all ${n}`;
  return unfolding((all) => valueBars(chart, c, all ? n : SHOWN_VALUES), label);
}

// A large factor that rests on a handful of rows is mostly chance.
const strength = ({ move, rows }) => (Math.min(Math.abs(move), STRONGEST_DRAWN) * rows) / (rows + FEW_ROWS);

function valueBars(chart, c, most) {
  const every = chart.labels.map((label, i) => ({
    i,
    label,
    move: evidence(rowOf(chart.logs, i), c),
    rows: chart.rows[i],
  }));
  const items = every.sort((a, b) => strength(b) - strength(a)).slice(0, most);
  const notes = [];
  if (chart.count > most) {
    const chosen = most < every.length ? `The ${most} strongest` : `${most} of the commonest and strongest`;
    notes.push(`${chosen} of ${counted(chart.count, chart.noun)}.`);
  }
  if (chart.noun === "combination") notes.push("A correction, on top of what each column says alone.");
  items.sort(chart.inOrder ? (a, b) => a.i - b.i : (a, b) => b.move - a.move || 0);
  if (chart.blank) items.push({ label: "(blank)", move: evidence(chart.blank.logs, c), rows: chart.blank.rows });
  const bars = evidenceBars(items);
  bars.classList.toggle("stacked", items.some((item) => item.label.length > 28));
  return [bars, text("small", notes.join(" "))];
}

function wordList(term, c) {
  const items = term.chart.words[c].map((word) => ({ ...word, aside: counted(word.count, term.chart.unit) }));
  const bars = items.length ? evidenceBars(items, 0) : text("small", "No word points to it.");
  return make("div", {}, text("h4", `For ${model.classes[c]}`), bars);
}

function wordsCard(term, c) {
  const order = [c, ...[...model.classes.keys()].filter((k) => k !== c)];
  const partial = ` These are ${SHOWN_WORD_LISTS} of the ${classCount} outcomes.`;
  const draw = (all) => [
    make("div.words", {}, ...(all ? order : order.slice(0, SHOWN_WORD_LISTS)).map((k) => wordList(term, k))),
    text("small", `The words with most evidence for each outcome: they favour it, and came up often.${all ? "" : partial}`),
  ];
  return classCount > SHOWN_WORD_LISTS ? unfolding(draw, `Show all ${classCount} outcomes`) : draw(true);
}

function svgElement(tag, attributes) {
  const element = document.createElementNS(byId("logo").namespaceURI, tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  return element;
}

// The areas above and below ×1, with a tick at each share of the range in `ticks`, and labels under it.
function curveDrawing(moves, ticks, labels) {
  const limit = limitOf(moves);
  const svg = svgElement("svg", {
    viewBox: `0 -1 ${CURVE_POINTS} 2`,
    preserveAspectRatio: "none",
    "aria-hidden": true,
  });
  for (const [side, least, most] of [["for", 0, 1], ["against", -1, 0]]) {
    const points = moves.map((move, i) => `${i},${-clamp(move / limit, least, most).toFixed(3)}`);
    svg.append(svgElement("polygon", { class: side, points: `0,0 ${points.join(" ")} ${CURVE_POINTS},0` }));
  }
  const rug = ticks.map((share) => `M${(CURVE_POINTS * share).toFixed(2)} 1v-0.07`);
  svg.append(svgElement("path", { d: rug.join("") }));
  const cut = moves.some((move) => Math.abs(move) > limit) ? "+" : "";
  const spans = (texts) => texts.map((label) => text("span", label));
  const heights = make("div.heights", {}, ...spans([factor(limit) + cut, "×1", factor(-limit) + cut]));
  return make("div.curve", {}, heights, svg, make("div.positions", {}, ...spans(labels)));
}

const curveShares = Array.from({ length: CURVE_POINTS + 1 }, (_, i) => i / CURVE_POINTS);

// Where a curve is highest and lowest. `describe` is given the first and last index of each level stretch.
function extremes(moves, describe) {
  const phrase = (move) => {
    const first = moves.indexOf(move);
    const after = moves.findIndex((each, i) => i > first && each !== move);
    return `${describe(first, (after < 0 ? moves.length : after) - 1)} (${factor(move)})`;
  };
  return `Highest ${phrase(Math.max(...moves))}. Lowest ${phrase(Math.min(...moves))}.`;
}

function cycleCard(term, c) {
  const { labels } = term.axes[0].cycle;
  const moves = labels.map((_, i) => evidence(rowOf(term.logs, i + 1), c));
  const binAt = (share) => Math.min(Math.floor(share * labels.length), labels.length - 1);
  const marked = [0, 0.5, 1].map((share) => labels[binAt(share)]);
  return [
    curveDrawing(curveShares.map((share) => moves[binAt(share)]), [], marked),
    text("small", extremes(moves, (i) => labels[i])),
  ];
}

function curveCard(term, c) {
  const { chart } = term;
  const field = model.fields[term.fields[0]];
  const blank = chart.blank ? ` Blank: ${factor(evidence(chart.blank.logs, c))}.` : "";
  const [low, high] = field.range ?? [0, 0];
  if (!(low < high)) return [text("small", `It did not vary in the rows learnt.${blank}`)];

  const at = (share) => low * (1 - share) + high * share;
  const moveAt = (x) => evidence(itemsOf(term, [x])[0].logs, c);
  const moves = curveShares.map((share) => moveAt(at(share)));
  const seen = field.stops.map((stop) => stop * field.scale).filter((x) => low <= x && x <= high);
  const ticks = chart.marksValues ? seen.map((x) => (x / 2 - low / 2) / (high / 2 - low / 2)) : [];
  const size = Math.max(Math.abs(low), Math.abs(high));
  const digits = clamp(3 + Math.floor(Math.log10(size / (high - low))), 3, 15);
  const labelled = field.input === "number" ? [0, 0.5, 1] : [0, 1];
  const summary = extremes(moves, (first, last) => {
    const [from, to] = [at(curveShares[first]), at(curveShares[last])];
    const within = seen.filter((x) => from <= x && x <= to);
    return `near ${format(field, within[within.length >> 1] ?? from / 2 + to / 2, digits)}`;
  });
  return [
    curveDrawing(moves, ticks, labelled.map((share) => format(field, at(share), digits))),
    text("small", summary + blank),
  ];
}

function startCards() {
  const drawers = { bars: barsCard, cycle: cycleCard, curve: curveCard, words: wordsCard };
  const terms = model.terms.filter((term) => term.chart);
  const cards = terms.map(({ chart }) => make(chart.type === "words" ? "article.card.wide" : "article.card"));
  const focus = byId("focus");

  function draw() {
    terms.forEach((term, i) => {
      if (cards[i].hidden) return;
      const parts = drawers[term.chart.type](term, Number(focus.value));
      const zone = term.fields.map((field) => model.fields[field].zone).find(Boolean) ?? "";
      cards[i].replaceChildren(text("h3", term.name), ...parts, text("small", zone));
    });
    const hidden = cards.filter((card) => card.hidden).length;
    byId("unprinted-cards").textContent = hidden
      ? `${hidden} of the ${cards.length} charts are left out here. To print them, first press “Show all”.`
      : "";
  }

  focus.append(...classOptions());
  focus.value = model.defaultClass;
  focus.addEventListener("input", draw);
  addEventListener("pageshow", draw);
  byId("cards").append(...cards);
  const names = terms.map((term) => term.name);
  shortlist(cards, names, SHOWN_CARDS, byId("more-cards"), byId("find-card"), draw);
}

if (model.terms.some((term) => term.chart)) startCards();
