// Characters as kernel/alphabet.py sees them, from the tables that word_tables.py wrote.
// The browser's own normalize() and toLowerCase() follow whichever Unicode version it has.

const [SEPARATOR, LETTER, UNSPACED, INVISIBLE, SYMBOL] = [1, 2, 3, 4, 5];
const FOLDED_AT_ONCE = 4096;

class Alphabet {
  constructor({ roleStarts, roles, ...maps }) {
    this.roles = new Uint8Array(0x110000);
    roleStarts.forEach((start, i) => this.roles.fill(roles[i], start, roleStarts[i + 1]));
    for (const [name, map] of Object.entries(maps)) this[name] = new Map(Object.entries(map));
  }

  role(character) {
    return this.roles[character.codePointAt(0)];
  }

  combiningClass(character) {
    return this.combiningClasses.get(character) ?? 0;
  }

  // Texts are arrays of characters here, since a string's own indices count UTF-16 units.
  replaceEach(characters, map) {
    return characters.flatMap((character) => [...(map.get(character) ?? character)]);
  }

  // Unicode Standard Annex 15: decompose, put each run of marks in order, and compose.
  nfkc(characters) {
    const runs = [];
    for (const character of this.replaceEach(characters, this.decompositions)) {
      if (this.combiningClass(character) && runs.length) runs.at(-1).push(character);
      else runs.push([character]);
    }
    const ordered = runs.flatMap((run) => run.sort((a, b) => this.combiningClass(a) - this.combiningClass(b)));
    return this.compose(ordered);
  }

  compose(characters) {
    const composed = [];
    let starter = -1;
    for (const character of characters) {
      const own = this.combiningClass(character);
      const isBlocked = starter < composed.length - 1 && this.combiningClass(composed.at(-1)) >= own;
      const together = starter >= 0 && !isBlocked && this.compositions.get(composed[starter] + character);
      if (together) {
        composed[starter] = together;
        continue;
      }
      if (!own) starter = composed.length;
      composed.push(character);
    }
    return composed;
  }

  // Drop invisible characters, then apply NFKC and fold case.
  fold(run) {
    const visible = [...run].filter((character) => this.role(character) !== INVISIBLE);
    const pieces = [];
    for (let start = 0; start < visible.length; start += FOLDED_AT_ONCE) {
      const normalised = this.nfkc(visible.slice(start, start + FOLDED_AT_ONCE));
      pieces.push(this.nfkc(this.replaceEach(normalised, this.caseFolds)).join(""));
    }
    return pieces.join("");
  }
}
