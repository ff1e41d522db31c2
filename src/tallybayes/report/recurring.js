// The term for rows that recur. Only a page with all values has it.

const UINT64 = 2n ** 64n;
const [FIRST_MULTIPLIER, SECOND_MULTIPLIER] = [0x9e3779b97f4a7c15n, 0xd6e8feb86659fd93n];
const fold = (x) => x ^ (x >> 32n);
const scramble = (x) => (fold((x * FIRST_MULTIPLIER) % UINT64) * SECOND_MULTIPLIER) % UINT64;
const mix = (x) => fold(scramble(fold(x)));

// As the kernel's hash_strings.
function hashOf(key) {
  const bytes = new TextEncoder().encode(key);
  const pieces = [];
  for (let i = 0; i < bytes.length - 8; i += 8) pieces.push(bytes.subarray(i, i + 8));
  let hash = scramble(BigInt(bytes.length + 1));
  for (const piece of [...pieces, bytes.slice(-8)]) {
    const number = piece.reduceRight((sum, byte) => (sum << 8n) | BigInt(byte), 0n);
    hash = scramble(hash ^ (hash >> 29n) ^ number);
  }
  return hash;
}

// As value_hashes in terms.py.
function textHash(text, position) {
  const hash = hasValue(text) ? hashOf(text) : 0n;
  return Number(mix((mix(hash) + BigInt(position + 1)) % UINT64) >> 19n);
}

function recurringItems(term, cells) {
  const hashes = term.axes.map((axis, i) => (axis ? axis.hashes[indexOn(axis, cells[i])] : textHash(cells[i], i)));
  const index = term.hashes.indexOf(hashes.reduce((sum, hash) => sum + hash));
  return index < 0 ? [] : [{ logs: rowOf(term.logs, index) }];
}
