// Scoring a text, from the compressed tables that word_tables.py wrote.

const AMOUNT_STEPS = 2 ** 20; // The kernel rounds scaled counts to these, so that they add exactly.

async function inflate(base64) {
  const stream = new Blob([fromBase64(base64)]).stream();
  return new Response(stream.pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
}

const inflateJson = async (base64) => JSON.parse(new TextDecoder().decode(await inflate(base64)));

async function unpackWordTables({ options, keys, integers, floats }, alphabet) {
  const tables = { options, alphabet };
  tables.ids = new Map((await inflateJson(keys)).map((key, id) => [key, id]));
  for (const [name, packed] of Object.entries(integers)) tables[name] = new Uint32Array(await inflate(packed));
  for (const [name, packed] of Object.entries(floats)) tables[name] = new Float64Array(await inflate(packed));
  tables.starts = new Uint32Array(tables.sizes.length + 1);
  tables.sizes.forEach((size, id) => (tables.starts[id + 1] = tables.starts[id] + size));
  return tables;
}

async function loadWordTables() {
  const characters = await inflateJson(model.alphabet);
  const alphabet = new Alphabet(characters);
  for (const term of model.terms.filter((each) => each.packed)) {
    term.tables = await unpackWordTables(term.packed, alphabet);
    delete term.packed;
  }
}

// What one of a token adds to the scores.
function tokenLogs(tables, id) {
  const byClass = rowOf(tables.byClass, tables.groups[id]);
  const logs = byClass.map((log) => log + tables.byToken[id]);
  for (let i = tables.starts[id]; i < tables.starts[id + 1]; i++) logs[tables.classes[i]] += tables.byBoth[i];
  return logs.map((log) => tables.weights[id] * log);
}

// From how often each token occurs to how much it counts.
function amountsOf(occurrences, mode) {
  if (mode === "raw") return occurrences;
  if (mode === "binary") return occurrences.map(() => 1);
  const logs = occurrences.map(Math.log1p);
  const scale = AMOUNT_STEPS / Math.sqrt(logs.reduce((sum, log) => sum + log * log, 0));
  return logs.map((log) => Math.floor(log * scale + 0.5) / AMOUNT_STEPS);
}

// What each word of a text adds to the scores, with its share of every token that covers it.
function wordItems(tables, text) {
  const byWord = new Map();
  for (const tokens of tokenise(tables.alphabet, text, tables.options)) {
    const credits = new Map();
    for (const { key, credited } of tokens) {
      const id = tables.ids.get(key);
      if (id === undefined) continue;
      if (!credits.has(id)) credits.set(id, []);
      credits.get(id).push(credited);
    }
    const amounts = amountsOf([...credits.values()].map((each) => each.length), tables.options.counts);
    [...credits].forEach(([id, occurrences], i) => {
      const logs = tokenLogs(tables, id);
      const words = occurrences.flat();
      for (const word of words) {
        if (!byWord.has(word)) byWord.set(word, new Float64Array(classCount));
        const sum = byWord.get(word);
        logs.forEach((log, c) => (sum[c] += (log * amounts[i]) / words.length));
      }
    });
  }
  return [...byWord].map(([word, logs]) => ({ word, logs }));
}
