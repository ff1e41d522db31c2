// A text's tokens, as kernel/twin.py and kernel/twin_families.py find them.
// Each token comes with the words that it is credited to, in equal shares.

const RUN = /[0-9A-Za-z\u{80}-\u{10ffff}]+/gu;
const OPENING_WORDS = 3;

// The folded characters, with single spaces and one at each end, and where each word starts and stops.
function splitText(alphabet, raw, options) {
  let folded = [...raw.replace(RUN, (run) => alphabet.fold(run)), " "];
  if (options.families) folded = alphabet.replaceEach(folded, alphabet.capitals);
  const characters = [" "];
  const spans = [];
  let [previous, streak] = [SEPARATOR, 0];
  for (const character of folded) {
    let role = alphabet.role(character);
    if (role === SYMBOL && !options.symbols) role = SEPARATOR;
    streak = role === previous ? streak + 1 : 1;
    if (role === SEPARATOR) {
      if (previous !== SEPARATOR) characters.push(" ");
    } else {
      const stop = characters.push(character);
      if ((role === LETTER && streak > 1) || (role === UNSPACED && streak === 2)) spans.at(-1)[1] = stop;
      else if (role === UNSPACED && streak > 2) spans.push([stop - 2, stop]);
      else spans.push([stop - 1, stop]);
    }
    previous = role;
  }
  const words = spans.map(([start, stop]) => characters.slice(start, stop).join(""));
  return { characters, spans, words };
}

const digitRuns = (word) => (word.match(/[0-9]+/g) ?? []).map((run) => run.length);

// The tokens of a column without families, each of which is shown as it is.
function* plainTokens({ words }, { ngrams, positional, digits }) {
  for (let n = 1; n <= ngrams; n++) {
    for (let i = 0; i + n <= words.length; i++) {
      const key = (positional ? `${i + 1}:` : "") + words.slice(i, i + n).join(" ");
      yield { key, credited: [key] };
    }
  }
  if (!digits) return;
  for (const length of words.flatMap(digitRuns)) {
    yield { key: `#${length}`, credited: [`(${length}-digit number)`] };
  }
}

// One family's tokens, each credited to the first and the last word that it covers.
function* familyTokens(split, family, { digits }) {
  const { words } = split;
  const token = (text, first, last) => ({ key: family + text, credited: [words[first], words[last]] });
  if (!words.length) return;
  if (family === "w") {
    for (const [i, word] of words.entries()) {
      yield token(word, i, i);
      if (digits) yield* digitRuns(word).map((length) => token(`#${length}`, i, i));
    }
  } else if (family === "b") {
    for (let i = 0; i <= words.length; i++) {
      const bigram = `${words[i - 1] ?? ""} ${words[i] ?? ""}`;
      yield token(bigram, Math.max(i - 1, 0), Math.min(i, words.length - 1));
    }
  } else if (family === "o") {
    for (let i = 0; i < Math.min(OPENING_WORDS, words.length); i++) {
      yield token(words.slice(0, i + 1).join(" "), 0, i);
    }
  } else {
    for (const ngram of characterNgrams(split, Number(family))) yield token(...ngram);
  }
}

function* characterNgrams({ characters, spans }, n) {
  // A space belongs to the word before it, so only a leading one needs skipping.
  const wordAt = new Uint32Array(characters.length + 1);
  spans.forEach(([start], word) => wordAt.fill(word, start, spans[word + 1]?.[0]));
  for (let start = 0; start + n <= characters.length; start++) {
    const ngram = characters.slice(start, start + n).join("");
    const first = characters[start] === " " ? start + 1 : start;
    if (ngram !== " ") yield [ngram, wordAt[first], wordAt[start + n - 1]];
  }
}

// A list of tokens for each family, since each family's counts are scaled apart.
function tokenise(alphabet, text, options) {
  const split = splitText(alphabet, text, options);
  if (!options.families) return [[...plainTokens(split, options)]];
  return [...options.families].map((family) => [...familyTokens(split, family, options)]);
}
