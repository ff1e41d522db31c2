// A control for each column. Each has its elements, and reads, resets and formats its cell.

const NOT_KNOWN = "not known";

function choiceControl(field, id) {
  const order = new Intl.Collator("en", { numeric: true });
  const options = field.labels.map((label, i) => new Option(label, field.cells[i]));
  if (field.sorted) options.sort((a, b) => order.compare(a.text, b.text));
  if (field.offersBlank) options.unshift(new Option("(blank)", "blank"));
  const select = make("select", { id }, new Option(`(${NOT_KNOWN})`, ""), ...options);
  return {
    parts: [select],
    read() {
      if (select.value === "") return UNKNOWN;
      return select.value === "blank" ? BLANK : Number(select.value);
    },
    reset: (typical) => (select.value = typical ? (field.typical ?? "") : ""),
    format: (cell) => field.labels[field.cells.indexOf(cell)],
  };
}

// A comma only separates thousands. A browser's own number box would drop a % or a comma in silence.
const NUMBER = /^([+-]?)[$£€¥]?((?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d*)?|\.\d+)(?:e([+-]?\d+))?\s*(%?)$/i;

function parseNumber(typed) {
  const [, sign, digits, exponent = 0, isPercent] = typed.trim().replace("−", "-").match(NUMBER) ?? [];
  return digits ? Number(`${sign}${digits.replaceAll(",", "")}e${exponent - (isPercent ? 2 : 0)}`) : NaN;
}

// What the reader should know of what is in a box, where `x` is the quantity that it gives.
function problemWith(field, input, x) {
  if (input.validity.badInput) return `That is not a complete date or time, so it counts as ${NOT_KNOWN}.`;
  if (Number.isNaN(x) && input.value.trim()) {
    const advice = input.value.includes(",") ? " Use a point for decimals, as in 120.50." : "";
    return `That is not a number, so it counts as ${NOT_KNOWN}.${advice}`;
  }
  const [low, high] = [field.stops[0], field.stops.at(-1)];
  if (!(Math.max(low - x, x - high) > (high - low) / 2)) return "";
  const [from, to] = [low, high].map((end) => format(field, end * field.scale, 4));
  return `That is far outside what the model learnt from: about ${from} to ${to}.`;
}

function quantityControl(field, id) {
  const isDate = field.input !== "number";
  const sort = isDate ? { type: field.input, step: field.step } : { role: "spinbutton", spellcheck: false };
  const input = make("input", { id, placeholder: NOT_KNOWN, ...sort });
  const slider = make("input", { type: "range", max: field.stops.length - 1 });
  slider.hidden = field.stops.length < 2;
  slider.ariaLabel = `Slide ${field.name}`;
  const blank = make("input", { type: "checkbox", ariaLabel: `${field.name} was left blank` });
  const mistake = make("small.mistake", { role: "alert" });
  const typed = () => (isDate ? input.valueAsNumber / 1000 : parseNumber(input.value));

  function read() {
    if (!Number.isNaN(typed())) return typed() * field.scale;
    return blank.checked ? BLANK : UNKNOWN;
  }

  function follow() {
    const cell = read();
    const isSet = hasValue(cell);
    slider.classList.toggle("unset", !isSet);
    slider.value = Math.max(0, binOf(field.stops, isSet ? typed() : field.typical) - 1);
    slider.ariaValueText = isSet ? format(field, cell) : NOT_KNOWN;
    input.placeholder = blank.checked ? "blank" : NOT_KNOWN;
    mistake.textContent = problemWith(field, input, typed());
    input.ariaInvalid = !isSet && mistake.textContent !== "";
  }

  function write(x, isBlank = false) {
    if (x !== null && isDate) input.valueAsNumber = 1000 * x;
    else input.value = x ?? "";
    blank.checked = isBlank;
    follow();
  }

  input.addEventListener("input", () => {
    blank.checked = false;
    follow();
  });
  input.addEventListener("keydown", (event) => {
    const steps = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    if (isDate || !steps) return;
    event.preventDefault();
    const stepped = (hasValue(read()) ? typed() : field.typical) + steps * (Number(field.step) || 1);
    input.value = Number(stepped.toPrecision(14));
    input.dispatchEvent(new Event("input", { bubbles: true }));
  });
  input.addEventListener("blur", follow); // Half a date raises no input event.
  slider.addEventListener("input", () => write(field.stops[slider.valueAsNumber]));
  blank.addEventListener("input", () => write(null, blank.checked));
  const parts = [make(`div.quantity.${field.input}`, {}, input, slider), mistake];
  if (field.offersBlank) parts.push(make("label.blank", {}, blank, "left blank"));
  return {
    parts,
    read,
    reset: (typical) => write(typical ? field.typical : null),
    format: (cell) => format(field, cell),
  };
}

// It is disabled until the model's words have been unpacked.
function textControl(field, id) {
  const box = make("textarea", { id, rows: 5, dir: "auto", disabled: true, placeholder: "Loading…" });
  box.spellcheck = false; // Some browsers send the text away to check it.
  return {
    parts: [box],
    read: () => (box.disabled || !box.value ? UNKNOWN : box.value),
    reset(typical) {
      if (!typical) box.value = "";
    },
    enable: () => Object.assign(box, { disabled: false, placeholder: "Type or paste a message" }),
  };
}

function makeControl(field, index) {
  const id = `column-${index}`;
  const makers = { choice: choiceControl, text: textControl };
  const control = (makers[field.input] ?? quantityControl)(field, id);
  const label = make("label", { htmlFor: id }, field.unit ? `${field.name} (${field.unit})` : field.name);
  const notes = text("small", [field.zone, ...field.notes].join(" ").trim());
  const element = make(field.input === "text" ? "div.field.wide" : "div.field", {}, label, ...control.parts, notes);
  return { ...control, element };
}
