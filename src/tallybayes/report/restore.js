// What the reader has entered, kept in the page's own history entry so that Back brings it back.

// A column's slider only follows its box.
const remembered = [...document.querySelectorAll("select, textarea, input:not(.field [type=range])")];
const stateOf = (input) => (input.type === "checkbox" ? input.checked : input.value);

function remember() {
  try {
    history.replaceState(remembered.map(stateOf), "");
  } catch {
    // A mail program's preview has no history, and Safari limits how often it can change.
  }
}

if (performance.getEntriesByType("navigation")[0]?.type === "back_forward" && history.state?.length === remembered.length) {
  history.state.forEach((state, i) => {
    const input = remembered[i];
    if (stateOf(input) === state) return;
    input[input.type === "checkbox" ? "checked" : "value"] = state;
    input.dispatchEvent(new Event("input", { bubbles: true }));
  });
}
// Dragging raises hundreds of input events, and one change at the end.
addEventListener("input", ({ target }) => target.type === "range" || remember());
for (const event of ["change", "click", "hashchange"]) addEventListener(event, remember);
