// bfloat16: the upper half of a float, so with its range and eight bits of its precision. Two share a word.
#pragma once

#include "conjure/core/types.hpp"

namespace conjure::detail {

using Word = std::uint32_t;

/// The nearest, as the upper half of a word. The value must lie below the largest float by 1%.
CONJURE_HD Word to_upper(float value) { return (bits(value) + 0x8000U) & 0xffff0000U; }

CONJURE_HD float lower_of(Word word) { return reinterpret<float>(word << 16U); }
CONJURE_HD float upper_of(Word word) { return reinterpret<float>(word & 0xffff0000U); }

CONJURE_HD Word word_of(float lower, float upper) { return to_upper(lower) >> 16U | to_upper(upper); }
CONJURE_HD Word word_of_lowers(Word lower, Word upper) { return (lower & 0xffffU) | upper << 16U; }
CONJURE_HD Word word_of_uppers(Word lower, Word upper) { return lower >> 16U | (upper & 0xffff0000U); }

}  // namespace conjure::detail
