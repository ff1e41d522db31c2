// The model's scores, from the tables that page_data.py wrote. No part of this touches the page.
// A row has a cell for each field: a number, the index of a category, a text, BLANK or UNKNOWN.

const BLANK = null;
const UNKNOWN = undefined;
const hasValue = (cell) => cell !== BLANK && cell !== UNKNOWN;

const fromBase64 = (text) => Uint8Array.from(atob(text), (c) => c.charCodeAt(0));

const model = JSON.parse(document.getElementById("model").textContent, (_, value) =>
  value?.float64 === undefined ? value : new Float64Array(fromBase64(value.float64).buffer),
);
const classCount = model.classes.length;

const rowOf = (table, i) => table.subarray(i * classCount, (i + 1) * classCount);
const plus = (scores, logs) => scores.map((score, c) => score + logs[c]);
const clamp = (x, low, high) => Math.min(Math.max(x, low), high);

// A value on an edge goes to the bin above.
function binOf(edges, x) {
  const bin = edges.findIndex((edge) => edge > x);
  return bin < 0 ? edges.length : bin;
}

function positionIn({ steps }, seconds) {
  const roundDown = (x, unit) => Math.floor(x / unit) * unit;
  const remainder = (x, [offset, period, unit]) => roundDown(x + offset - roundDown(x + offset, period), unit);
  return steps.reduce(remainder, seconds);
}

// Index 0 on an axis is for a blank, and index i + 1 for category, code or bin i.
function indexOn(axis, cell) {
  if (!hasValue(cell)) return 0;
  if (axis.codes) return axis.codes.includes(cell) ? 1 + axis.codes.indexOf(cell) : axis.size - 1;
  if (axis.cycle) return 1 + binOf(axis.edges, positionIn(axis.cycle, cell));
  return 1 + (axis.edges ? binOf(axis.edges, cell) : cell);
}

function tableLogs(term, cells) {
  const index = term.axes.reduce((sum, axis, i) => sum * axis.size + indexOn(axis, cells[i]), 0);
  return rowOf(term.logs, index);
}

function normalLogs(term, cell) {
  if (!hasValue(cell)) return term.blank;
  const [mean, steepness, peak] = [0, 1, 2].map((i) => rowOf(term.curves, i));
  const x = clamp(cell, term.low, term.high);
  return peak.map((top, c) => top - ((x - mean[c]) * steepness[c]) ** 2);
}

// What a term adds to the scores, given the cells of its fields. A text has an item for each word.
function itemsOf(term, cells) {
  if (model.absentIsUnknown && cells.includes(UNKNOWN)) return [];
  if (term.shape === "table") return [{ logs: tableLogs(term, cells) }];
  if (term.shape === "normal") return [{ logs: normalLogs(term, cells[0]) }];
  if (term.shape === "combinations") return recurringItems(term, cells);
  if (term.shape === "vector") return []; // It has no field.
  if (term.shape === "tokens") return hasValue(cells[0]) ? wordItems(term.tables, cells[0]) : [];
  throw new Error(`Cannot score a term of shape ${term.shape}.`);
}

// Everything that changes a row's scores.
function itemise(row) {
  const items = model.terms.flatMap((term) => {
    const cells = term.fields.map((field) => row[field]);
    return itemsOf(term, cells).map((item) => ({ ...item, term, cells }));
  });
  return items.filter((item) => item.logs.some((log) => log !== 0));
}

function logSum(scores) {
  const most = Math.max(...scores);
  if (most === -Infinity) return most;
  return most + Math.log(scores.reduce((sum, score) => sum + Math.exp(score - most), 0));
}

const impossible = (scores) => scores.every((score) => score === -Infinity);
const orPrior = (scores) => (impossible(scores) ? model.start : scores);

function probabilities(scores) {
  const usable = orPrior(scores);
  const most = Math.max(...usable);
  const odds = usable.map((score) => Math.exp(score - most));
  const total = odds.reduce((sum, x) => sum + x);
  return odds.map((x) => x / total);
}

const logOdds = (scores, c) => scores[c] - logSum(scores.filter((_, k) => k !== c));

// How far one term moves a class's log odds. Infinity less infinity is no move.
const evidence = (logs, c, from = model.start) => logOdds(plus(from, logs), c) - logOdds(from, c) || 0;
