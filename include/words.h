/* WORDS(a, b) gives `, __u64 a, __u64 b`: the further parameters of a WALK_FUNCTION, of which there are 0
 * to 3. */
#pragma once

#include <linux/types.h>

#define WORDS_0()
#define WORDS_1(a) , __u64 a
#define WORDS_2(a, b) , __u64 a, __u64 b
#define WORDS_3(a, b, c) , __u64 a, __u64 b, __u64 c
#define FIFTH(a, b, c, d, fifth, ...) fifth
#define WORDS(...) FIFTH(0, ##__VA_ARGS__, WORDS_3, WORDS_2, WORDS_1, WORDS_0)(__VA_ARGS__)
