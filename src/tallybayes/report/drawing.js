// Building elements and writing numbers. Strings only ever become text nodes, never markup.

const byId = (id) => document.getElementById(id);

function make(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...children);
  return element;
}

const text = (selector, content) => make(selector, {}, content);

// A bar between two positions along its track, as fractions.
function bar(from, to, rising) {
  const element = make(`span.bar.${rising ? "for" : "against"}`);
  element.style.left = `${100 * Math.min(from, to)}%`;
  element.style.width = `${100 * Math.abs(to - from)}%`;
  return element;
}

function mark(selector, position, ...children) {
  const element = make(selector, {}, ...children);
  element.style.left = `${100 * position}%`;
  return element;
}

// toLocaleString builds a formatter at every call, which adds up over hundreds of columns.
const formats = {};
const grouped = (x, options = {}) =>
  (formats[JSON.stringify(options)] ??= new Intl.NumberFormat("en", options)).format(x);
const counted = (n, noun) => `${grouped(n)} ${noun}${n === 1 ? "" : "s"}`;

function percent(p) {
  if (p === 0 || p === 1) return `${100 * p}%`;
  return p < 0.001 ? "<0.1%" : p > 0.999 ? ">99.9%" : `${(100 * p).toFixed(1)}%`;
}

function factor(log) {
  if (!Number.isFinite(log)) return log > 0 ? "×∞" : "×0";
  const sign = log < 0 ? "÷" : "×";
  const times = Math.exp(Math.abs(log));
  if (times > 9999) return `${sign}9,999+`;
  const digits = times < 1.1 ? 2 : times < 9.95 ? 1 : 0;
  return sign + grouped(times, { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

// A quantity in the model's units, as people write it.
function format(field, x, digits = 10) {
  if (field.input === "number") {
    const value = x / field.scale;
    const size = Math.abs(value);
    const notation = size >= 1e15 || (size && size < 1e-5) ? "scientific" : "standard";
    const options = { maximumSignificantDigits: digits, notation, useGrouping: size >= 1e4 };
    return `${grouped(value, options)} ${field.unit}`.trim();
  }
  const moment = new Date(1000 * x).toJSON() ?? "";
  if (field.input === "time") return moment.slice(11, 19).replace(/:00$/, "");
  return moment.slice(0, field.input === "date" ? 10 : 19).replace("T", " ");
}

// Show the first few items, and the rest by a button or by searching their names.
function shortlist(items, names, most, button, search, afterwards) {
  let all = false;
  const none = make("p.quiet.screen", {}, "No column here has that name.");
  button.before(none);
  const update = () => {
    const wanted = search.value.trim().toLowerCase();
    items.forEach((item, i) => {
      item.hidden = wanted ? !names[i].toLowerCase().includes(wanted) : !all && i >= most;
    });
    button.hidden = items.length <= most || Boolean(wanted);
    button.textContent = all ? `Show only the first ${most}` : `Show all ${grouped(items.length)}`;
    button.setAttribute("aria-expanded", all);
    none.hidden = items.some((item) => !item.hidden) || !wanted;
    afterwards?.();
  };
  button.addEventListener("click", () => {
    all = !all;
    update();
    if (all) focusOn(items[most]);
    else button.scrollIntoView({ block: "nearest" });
  });
  search.hidden = items.length <= most;
  search.addEventListener("input", update);
  update();
}

function focusOn(item) {
  const target = item.querySelector("input, select, textarea") ?? Object.assign(item, { tabIndex: -1 });
  target.focus();
  target.scrollIntoView({ block: "nearest" });
}

// Paper has no way to open what is folded. What is for specialists stays as the reader has it.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open], .technical)");
  folded.forEach((details) => (details.open = true));
  addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)), { once: true });
});

const classOptions = () => model.classes.map((label, c) => new Option(label, c));
