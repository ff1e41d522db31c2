/* Splitting text into families of tokens, and numbering them. twin_families.py describes them. */
#include "text.h"

enum { OPENING_WORDS = 3, PENDING_TOKENS = 1024 };
enum { STARTS, IDS, COVERED };

/* Folding, and finding the words --------------------------------------------------------- */

/* The end of s->words as it is written, and what was last written there. */
typedef struct {
    uint8_t *text;
    uint32_t *edge;
    uint32_t size, previous_role, previous_start;
    size_t streak; /* How many characters in a row have had that role. */
    bool symbols;
} Writer;

/* Make room for the characters of `size` bytes, of which each may grow and be a word. */
static bool make_room(Splitter *s, Writer *w, size_t size)
{
    Words *words = &s->words;
    words->text.size = w->size;
    words->edges.size = w->edge ? (size_t)((uint8_t *)w->edge - words->edges.data) : 0;
    if (!reserve(s, &words->text, 4 * size + 2) ||
        !reserve(s, &words->edges, 2 * sizeof(uint32_t) * size))
        return false;
    w->text = words->text.data;
    w->edge = (uint32_t *)(words->edges.data + words->edges.size);
    return true;
}

INLINE void write_folded(Splitter *s, Writer *w, uint32_t folded)
{
    uint32_t traits = traits_of(s, &family_alphabet, folded), role = traits & ROLE;
    uint32_t c = traits >> FOLDED_SHIFT, start = w->size;
    if (role == INVISIBLE)
        return;
    if (role == SYMBOL && !w->symbols)
        role = SEPARATOR;
    w->streak = role == w->previous_role ? w->streak + 1 : 1;
    if (role == SEPARATOR) {
        if (w->previous_role != SEPARATOR)
            w->text[w->size++] = ' ';
    } else {
        if (c < 0x80)
            w->text[w->size++] = (uint8_t)c;
        else
            w->size = (uint32_t)(write_character(w->text + start, c) - w->text);
        bool extends = role == LETTER ? w->streak > 1 : role == UNSPACED && w->streak == 2;
        if (!extends) {
            w->edge[0] = role == UNSPACED && w->streak > 2 ? w->previous_start : start;
            w->edge += 2;
        }
        w->edge[-1] = w->size;
    }
    w->previous_role = role;
    w->previous_start = start;
}

/* As write_folded, but with no branch, since the ends of words cannot be predicted. Each byte is
 * written, and kept only if it is wanted. ASCII has only letters, symbols and separators. */
static void write_ascii(Splitter *s, Writer *w, const uint8_t *at, size_t size)
{
    if (!size || !make_room(s, w, size))
        return;
    uint8_t *text = w->text;
    uint32_t *edge = w->edge, n = w->size, symbols = w->symbols;
    uint32_t was_letter = w->previous_role == LETTER, was_word = w->previous_role != SEPARATOR;
    for (const uint8_t *end = at + size; at < end; at++) {
        uint32_t c = *at | (uint32_t)((uint8_t)(*at - 'A') < 26) << 5;
        uint32_t role = traits_of(s, &family_alphabet, c) & ROLE;
        uint32_t is_letter = role == LETTER, is_word = is_letter | (symbols & (role == SYMBOL));
        text[n] = (uint8_t)(' ' + is_word * (c - ' '));
        edge[0] = n;
        edge += 2 * (is_word & ~(is_letter & was_letter));
        n += is_word | was_word;
        edge[1 - 2 * (int)is_word] = n;
        was_letter = is_letter;
        was_word = is_word;
    }
    w->edge = edge;
    w->size = n;
    w->previous_role = was_letter ? LETTER : was_word ? SYMBOL : SEPARATOR;
    w->streak = 1;
}

static bool folds_in_context(Splitter *s, Span run)
{
    for (const uint8_t *at = run.data, *end = at + run.size; at < end;)
        if (traits_of(s, &word_alphabet, read_character(&at, end)) & IN_CONTEXT)
            return true;
    return false;
}

static void write_unicode(Splitter *s, Writer *w, Span run)
{
    bool folded = folds_in_context(s, run) && s->status == OK;
    if (folded)
        run = fold_run(s, run);
    if (!make_room(s, w, run.size))
        return;
    for (const uint8_t *at = run.data, *end = at + run.size; at < end;) {
        uint32_t c = read_character(&at, end);
        uint32_t traits = traits_of(s, &word_alphabet, c);
        if ((traits & ROLE) != INVISIBLE)
            write_folded(s, w, folded ? c : traits >> FOLDED_SHIFT);
    }
}

static void split_text(Splitter *s, Span text, bool symbols)
{
    Writer w = {.previous_role = SEPARATOR, .symbols = symbols};
    if (!make_room(s, &w, 0))
        return;
    w.text[w.size++] = ' ';
    for (size_t done = 0; done < text.size && s->status == OK;) {
        Span run = next_unicode_run(text, done);
        size_t start = (size_t)(run.data - text.data);
        write_ascii(s, &w, text.data + done, start - done);
        write_unicode(s, &w, run);
        done = start + run.size;
    }
    write_ascii(s, &w, (const uint8_t *)" ", 1);
    make_room(s, &w, 0); /* This records the sizes. */
}

static void append(Splitter *s, Block *block, const void *data, size_t size)
{
    if (reserve(s, block, size)) {
        memcpy(block->data + block->size, data, size);
        block->size += size;
    }
}

static void join_words(Splitter *s, const Strings *strings, int64_t first, int64_t stop)
{
    Words *words = &s->words;
    words->text.size = words->edges.size = 0;
    if (first < 0 || stop > strings->n)
        s->status = OUT_OF_RANGE;
    append(s, &words->text, " ", 1);
    for (int64_t i = first; i < stop && s->status == OK; i++) {
        Span word = string_at(strings, (Py_ssize_t)i);
        if (!word.data)
            continue;
        uint32_t edges[2] = {(uint32_t)words->text.size, (uint32_t)(words->text.size + word.size)};
        append(s, &words->text, word.data, word.size);
        append(s, &words->text, " ", 1);
        append(s, &words->edges, edges, sizeof edges);
    }
}

/* Tokens --------------------------------------------------------------------------------- */

/* Tokens are composed in splitter->extras, and numbered whenever PENDING_TOKENS wait there. */
typedef struct {
    Splitter *splitter;
    Vocabulary *vocabulary;
    int add, digits, locate;
    Block *out;
} Encoder;

/* One family's tokens as they are composed. It is kept apart so that it can stay in registers. */
typedef struct {
    uint8_t family, *text;
    uint32_t *edges;
    size_t size, room, n;
} Pending;

/* Number the tokens that wait, and make room for more, of which the first has `size` bytes. */
static Pending restart(Encoder *e, Pending pending, size_t size)
{
    Splitter *s = e->splitter;
    Words *extras = &s->extras;
    extras->edges.size = pending.n * 2 * sizeof(uint32_t);
    if (pending.n)
        number_tokens(s, e->vocabulary, extras, e->add, &e->out[IDS]);
    extras->text.size = extras->edges.size = 0;
    size_t room = size + 16 * PENDING_TOKENS;
    if (!reserve(s, &extras->text, room) ||
        !reserve(s, &extras->edges, PENDING_TOKENS * 2 * sizeof(uint32_t)))
        room = 0;
    return (Pending){pending.family, extras->text.data, (uint32_t *)extras->edges.data, 0, room, 0};
}

/* Add the token that joins `n` spans of a padded text with spaces, and covers these words. */
INLINE void emit(Encoder *e, Pending *p, const uint8_t *text, const uint32_t *edges, int n,
                 size_t first, size_t last)
{
    /* The family's letter, and each span with a space. In unspaced scripts the spans overlap, so
     * together they can be longer than the text that they cover. */
    size_t most = 1;
    for (int i = 0; i < n; i++)
        most += (size_t)(edges[2 * i + 1] - edges[2 * i]) + 1;
    if (p->n == PENDING_TOKENS || p->size + most > p->room) {
        *p = restart(e, *p, most);
        if (!p->room)
            return;
    }
    uint8_t *out = p->text + p->size;
    *out++ = p->family;
    for (int i = 0; i < n; i++) {
        size_t size = edges[2 * i + 1] - edges[2 * i];
        if (size <= 16) /* Both texts are padded, and a fixed size needs no call. */
            memcpy(out, text + edges[2 * i], 16);
        else
            memcpy(out, text + edges[2 * i], size);
        out[size] = ' ';
        out += size + (i + 1 < n);
    }
    p->edges[2 * p->n] = (uint32_t)p->size;
    p->size = (size_t)(out - p->text);
    assert(p->size < p->room); /* The padding would hide an overrun from the sanitizer. */
    p->edges[2 * p->n++ + 1] = (uint32_t)p->size;
    int32_t covered[2] = {(int32_t)first, (int32_t)last};
    if (e->locate && !block_append(&e->out[COVERED], covered, sizeof covered))
        e->splitter->status = NO_MEMORY;
}

/* The last word that starts at or before an offset, searching on from `word`. */
INLINE size_t word_at(const uint32_t *edges, size_t n, size_t word, uint32_t offset)
{
    while (word + 1 < n && edges[2 * word + 2] <= offset)
        word++;
    return word;
}

INLINE bool is_digit(uint8_t byte)
{
    return (uint8_t)(byte - '0') < 10;
}

/* Every digit is in a word, and the text ends with a space. */
INLINE void emit_digit_runs(Encoder *e, Pending *p, Span text, const uint32_t *edges, size_t n)
{
    uint8_t label[32] = {0};
    size_t word = 0;
    for (uint32_t at = 0; at < text.size; at++) {
        if (!is_digit(text.data[at]))
            continue;
        if (e->locate)
            word = word_at(edges, n, word, at);
        uint32_t run = 0, span[2] = {16, 16}; /* The label is written backwards from its middle. */
        for (; is_digit(text.data[at]); at++)
            run++;
        for (; run; run /= 10)
            label[--span[0]] = (uint8_t)('0' + run % 10);
        label[--span[0]] = '#';
        emit(e, p, label, span, 1, word, word);
    }
}

INLINE void emit_bigrams(Encoder *e, Pending *p, const uint8_t *text, const uint32_t *edges,
                         size_t n)
{
    const uint32_t *last = edges + 2 * (n - 1);
    uint32_t opening[4] = {edges[0], edges[0], edges[0], edges[1]};
    uint32_t closing[4] = {last[0], last[1], last[1], last[1]};
    emit(e, p, text, opening, 2, 0, 0);
    for (size_t i = 0; i + 1 < n; i++)
        emit(e, p, text, edges + 2 * i, 2, i, i + 1);
    emit(e, p, text, closing, 2, n - 1, n - 1);
}

/* The start of the character after the one at `at`, or the end of the text. */
INLINE uint32_t next_character(Span text, uint32_t at)
{
    do
        at++;
    while (at < text.size && (text.data[at] & 0xC0) == 0x80);
    return at;
}

INLINE void emit_characters(Encoder *e, Pending *p, Span text, const uint32_t *edges, size_t n,
                            int length)
{
    uint32_t span[2] = {0, 0};
    size_t first = 0, last = 0;
    for (int i = 1; i < length && span[1] < text.size; i++)
        span[1] = next_character(text, span[1]);
    for (; span[1] < text.size; span[0] = next_character(text, span[0])) {
        span[1] = next_character(text, span[1]);
        bool leading_space = text.data[span[0]] == ' ';
        if (leading_space && span[1] - span[0] == 1)
            continue;
        if (e->locate) {
            first = word_at(edges, n, first, span[0] + leading_space);
            last = word_at(edges, n, last, span[1] - 1);
        }
        emit(e, p, text.data, span, 1, first, last);
    }
}

static void emit_family(Encoder *e, uint8_t family)
{
    const Words *words = &e->splitter->words;
    const uint8_t *text = words->text.data;
    const uint32_t *edges = (const uint32_t *)words->edges.data;
    size_t n = n_words(words);
    Pending pending = {.family = family};
    if (family == 'w') {
        for (size_t i = 0; i < n; i++)
            emit(e, &pending, text, edges + 2 * i, 1, i, i);
        if (e->digits)
            emit_digit_runs(e, &pending, (Span){text, words->text.size}, edges, n);
    } else if (family == 'b') {
        emit_bigrams(e, &pending, text, edges, n);
    } else if (family == 'o') {
        for (size_t i = 0; i < n && i < OPENING_WORDS; i++)
            emit(e, &pending, text, edges, (int)i + 1, 0, i);
    } else {
        emit_characters(e, &pending, (Span){text, words->text.size}, edges, n, family - '0');
    }
    restart(e, pending, 0);
}

static void end_bag(Encoder *e)
{
    int64_t end = (int64_t)(e->out[IDS].size / sizeof(int32_t));
    if (!block_append(&e->out[STARTS], &end, sizeof end))
        e->splitter->status = NO_MEMORY;
}

static void encode_all(Encoder *e, const Strings *strings, Array lists, const char *families,
                       bool symbols)
{
    Splitter *s = e->splitter;
    const int64_t *bounds = lists.data;
    Py_ssize_t n_texts = bounds ? lists.rows - 1 : strings->n;
    end_bag(e);
    for (Py_ssize_t row = 0; row < n_texts && s->status == OK; row++) {
        if (bounds)
            join_words(s, strings, bounds[row], bounds[row + 1]);
        else
            split_text(s, string_at(strings, row), symbols);
        for (const char *family = families; *family && s->status == OK; family++) {
            if (n_words(&s->words))
                emit_family(e, (uint8_t)*family);
            end_bag(e);
        }
    }
}

PyObject *encode_families(PyObject *module, PyObject *args)
{
    PyObject *strings_object, *lists_object;
    const char *families;
    int symbols;
    Block out[3] = {{0}};
    Splitter s = {.status = PYTHON_ERROR};
    Encoder e = {.splitter = &s, .out = out};
    if (!PyArg_ParseTuple(args, "O!OOpyppp", vocabulary_type, &e.vocabulary, &strings_object,
                          &lists_object, &e.add, &families, &symbols, &e.digits, &e.locate))
        return NULL;
    Buffers buffers = {0};
    Strings strings;
    strings_open(&buffers, strings_object, &strings);
    Array lists = borrow(&buffers, lists_object, 'q', OPTIONAL);
    bool known_families = strspn(families, "wbo123456789") == strlen(families);
    if (require(&buffers, family_alphabet.describe && known_families && (e.add || !e.locate)) &&
        vocabulary_enter(e.vocabulary, e.add)) {
        s.status = OK;
        s.thread = PyEval_SaveThread();
        encode_all(&e, &strings, lists, families, symbols);
        PyEval_RestoreThread(s.thread);
        vocabulary_leave(e.vocabulary);
    }
    splitter_free(&s);
    strings_close(&strings);
    return finish_call(&buffers, OK, blocks_to_tuple(s.status, out, 3));
}
