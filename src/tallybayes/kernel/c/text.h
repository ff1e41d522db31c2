/* What words.c and families.c share. What Unicode means is left to alphabet.py. */
#ifndef TALLYBAYES_TEXT_H
#define TALLYBAYES_TEXT_H

#include "kernel.h"

/* A character's traits: a role, whether folding needs context, and the folded character. */
enum { SEPARATOR = 1, LETTER = 2, UNSPACED = 3, INVISIBLE = 4, SYMBOL = 5 };
enum { ROLE = 7, IN_CONTEXT = 8, FOLDED_SHIFT = 4, REPLACEMENT = 0xFFFD };

/* A Python function from a character to its traits, and the answers so far. */
typedef struct {
    PyObject *describe;
    volatile uint32_t traits[0x110000]; /* 0 until the character is met */
} Alphabet;

extern Alphabet word_alphabet, family_alphabet;

typedef struct {
    Block text, edges; /* Word i is text[edges[2i]:edges[2i + 1]]. */
} Words;

typedef struct {
    Words words, extras;
    Block spaced, folded;
    PyThreadState *thread;
    Status status;
} Splitter;

uint32_t describe_character(Splitter *s, Alphabet *alphabet, uint32_t c);
Span fold_run(Splitter *s, Span run);
void splitter_free(Splitter *s);

INLINE uint32_t traits_of(Splitter *s, Alphabet *alphabet, uint32_t c)
{
    uint32_t traits = alphabet->traits[c];
    return traits ? traits : describe_character(s, alphabet, c);
}

INLINE bool reserve(Splitter *s, Block *block, size_t extra)
{
    if (block->size + extra > INT32_MAX * (size_t)2 - PADDING)
        s->status = TOO_LONG;
    else if (!block_reserve(block, extra))
        s->status = NO_MEMORY;
    return s->status == OK;
}

INLINE bool in_word(uint8_t byte)
{
    return byte >= 0x80 || (uint8_t)((byte | 0x20) - 'a') < 26 || (uint8_t)(byte - '0') < 10;
}

/* Read one character. A byte that starts no valid sequence reads as U+FFFD, a separator. */
INLINE uint32_t read_character(const uint8_t **at, const uint8_t *end)
{
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    const uint8_t *p = (*at)++;
    if (*p < 0x80)
        return *p;
    int more = *p >= 0xF8 ? 0 : *p >= 0xF0 ? 3 : *p >= 0xE0 ? 2 : *p >= 0xC0 ? 1 : 0;
    if (!more || end - p <= more)
        return REPLACEMENT;
    uint32_t c = *p & (0x3Fu >> more);
    for (int i = 1; i <= more; i++) {
        if ((p[i] & 0xC0) != 0x80)
            return REPLACEMENT;
        c = c << 6 | (p[i] & 0x3Fu);
    }
    if (c < least[more] || c > 0x10FFFF)
        return REPLACEMENT;
    *at += more;
    return c;
}

INLINE uint8_t *write_character(uint8_t *out, uint32_t c)
{
    static const uint8_t lead[] = {0, 0xC0, 0xE0, 0xF0};
    int more = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);
    *out++ = (uint8_t)(lead[more] | c >> 6 * more);
    while (more--)
        *out++ = (uint8_t)(0x80 | (c >> 6 * more & 0x3F));
    return out;
}

INLINE size_t skip_ascii(Span text, size_t at)
{
    for (uint64_t eight; at + 8 <= text.size; at += 8) {
        memcpy(&eight, text.data + at, 8);
        if (eight & UINT64_C(0x8080808080808080))
            break;
    }
    while (at < text.size && text.data[at] < 0x80)
        at++;
    return at;
}

/* The next run of word bytes, from `done` on, that has a byte outside ASCII. If there is none,
 * an empty run at the end of the text. */
INLINE Span next_unicode_run(Span text, size_t done)
{
    size_t start = skip_ascii(text, done), stop = start;
    while (stop < text.size && in_word(text.data[stop]))
        stop++;
    while (stop > start && start > done && in_word(text.data[start - 1]))
        start--;
    return (Span){text.data + start, stop - start};
}

INLINE size_t n_words(const Words *words)
{
    return words->edges.size / (2 * sizeof(uint32_t));
}

INLINE void number_tokens(Splitter *s, Vocabulary *vocabulary, const Words *words, bool add,
                          Block *ids)
{
    if (s->status == OK)
        s->status =
            vocabulary_number(vocabulary, words->text.data, (const uint32_t *)words->edges.data,
                              n_words(words), add, ids);
}

#endif
