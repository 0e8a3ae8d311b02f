// The fields of a system, as far as its matrix shows them, and the size of each in a solution. A field is a
// large set of unknowns that ordinary entries connect. Within one, x may decay to zero; between two, only the
// units may differ.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <map>

#include "conjure/solver/system/system.hpp"

namespace conjure::detail {

/// A rank's fields have numbers from `first_connected` on.
enum Field : std::uint8_t {
  unconnected,  // the unknowns that are in no large set
  multipliers,  // but for those whose diagonal entry is zero
  first_connected,
};

inline constexpr int most_fields = first_connected + 128;

/// The trees that some seeded rows are in.
struct SampleTrees {
  static constexpr Index most_samples = 4096;
  Forest forest;
  Index rows;

  CONJURE_HD unsigned operator()(Index k) const {
    const Index row =
        rows <= most_samples ? k : static_cast<Index>(splitmix64(static_cast<std::uint64_t>(k)) >> 1U) % rows;
    return forest.root(static_cast<unsigned>(row));
  }
};

template <class T>
struct NumberFields {
  Forest forest;
  const T* diagonal;
  std::uint8_t* field;
  int count = 0;
  unsigned roots[most_fields - first_connected] = {};

  CONJURE_HD void operator()(Index i) const {
    const unsigned tree = forest.root(static_cast<unsigned>(i));
    int found = diagonal[i] == 0 ? multipliers : unconnected;
    for (int k = 0; k < count; ++k) found = roots[k] == tree ? first_connected + k : found;
    field[i] = static_cast<std::uint8_t>(found);
  }
};

/// The largest |v|, or |v / diagonal|, of each field, as `descending` has it.
template <class T>
struct LargestOfFields {
  const std::uint8_t* field;
  const T* v;
  const T* diagonal;
  Index* largest;
  Index stride;

  CONJURE_HD void operator()(Index k) const {
    const Index i = k * stride;
    const double over = diagonal != nullptr ? diagonal[i] : 1;
    if (over != 0) atomic_min(largest + field[i], descending(magnitude(v[i] / over)));
  }
};

template <class T>
struct SpreadSizes {
  const std::uint8_t* field;
  const Index* size;  // as `descending` has it
  T* out;

  CONJURE_HD void operator()(Index i) const { out[i] = static_cast<T>(reinterpret<double>(-size[field[i]])); }
};

/// The unknowns may each have a unit of their own, which the diagonal then shows: by its root if the rows
/// have been scaled alike, and otherwise by itself. This is an unknown, or the step that is left to it, in
/// those terms.
template <class T>
struct InUnitsOfDiagonal {
  const T* x;
  const T* r;
  const T* diagonal;
  double unscale;  // of r
  bool by_root;

  CONJURE_HD Index operator()(Index i) const {
    const double d = magnitude(diagonal[i]);
    if (d == 0) return 0;
    return descending(greater<double>(magnitude(x[i]), magnitude(r[i]) * unscale / d) *
                      (by_root ? sqrt(d) : d));
  }
};

/// No unknown's size exceeds the largest in either of those terms.
template <class T>
struct LimitSizes {
  const T* diagonal;
  double by_root;
  double by_itself;
  T* size;

  CONJURE_HD void operator()(Index i) const {
    const double d = magnitude(diagonal[i]);
    if (d > 0) size[i] = static_cast<T>(lesser<double>(size[i], lesser(by_root / sqrt(d), by_itself / d)));
  }
};

/// All its calls are collective. The caller's operator shows no entries, and has one field.
template <class T, class Space>
class Fields {
 public:
  using Sizes = std::array<double, most_fields>;

  /// It overwrites `work.z` and `work.spare`.
  CONJURE_COLD Fields(const AnyOperator<T, Space>& a, const Workspace<T>& work) : a_(a) {
    const Space& space = team().space;
    team().comm.agree([&] {
      table_ = {space, most_fields};
      field_ = filled<std::uint8_t>(space, team().rows, unconnected);
      if (!a.own_kernels()) return;
      a.model().diagonal(work.z);
      const Forest forest{reinterpret_cast<unsigned*>(work.spare)};
      space.for_each(team().rows, Tabulate<Itself, unsigned>{{}, forest.parent});  // each row is a tree
      // A one-way entry must not tie a small field to a large one. Upwind convection has no others.
      a.model().join_fields({work.z, forest});
      if (number_fields(forest, work.z)) return;
      a.model().join_fields({work.z, forest, field_.data()});
      number_fields(forest, work.z);
    });
  }

  /// Gives each row of `work.z` the size of its field: the largest |x| there, or what the residual in
  /// `work.r` shows that to be about to become. That residual has been multiplied by `scale`. `largest_yet`
  /// starts as zeros in each solve.
  CONJURE_COLD void write_sizes(const T* b, const T* x, const Workspace<T>& work, double scale,
                                Sizes& largest_yet) const {
    Sizes sizes = largest(x);
    const Sizes sources = largest(b);
    Sizes steps{};
    if (a_.own_kernels()) {
      a_.model().diagonal(work.spare);
      steps = largest(work.r, work.spare);
    }
    for (std::size_t k = 0; k < sizes.size(); ++k) {
      // An unconnected row's diagonal entry may be next to nothing.
      if (k >= first_connected || sizes[k] == 0) sizes[k] = greater(sizes[k], steps[k] / scale);
      // A field with no source may be zero, which no relative test ever finds.
      largest_yet[k] = greater(largest_yet[k], sizes[k]);
      if (sources[k] == 0) sizes[k] = greater(sizes[k], std::numeric_limits<T>::epsilon() * largest_yet[k]);
    }
    write(sizes, work.z);
    if (!a_.own_kernels()) return;
    for (bool goes_on = team().comm.size() > 1; goes_on;) {
      a_.model().raise_to_ghosts(work.spare, work.z);
      const Sizes raised = largest(work.z);
      bool grew = false;
      for (std::size_t k = first_connected; k < sizes.size(); ++k) {
        grew = grew || raised[k] > 2 * sizes[k];
        sizes[k] = greater(sizes[k], raised[k]);
      }
      write(sizes, work.z);
      goes_on = team().comm.any(grew);
    }
    const auto in_units = [&](bool by_root) {
      const InUnitsOfDiagonal<T> each{x, work.r, work.spare, 1 / scale, by_root};
      return size_of_descending(team().comm.least(least(team().space, team().rows, 0, each)));
    };
    team().space.for_each(team().rows, LimitSizes<T>{work.spare, in_units(true), in_units(false), work.z});
  }

 private:
  const Team<Space>& team() const { return a_.team(); }

  /// Makes each large tree a field. Returns whether too few rows are left for another.
  CONJURE_COLD bool number_fields(Forest forest, const T* diagonal) {
    const Space& space = team().space;
    const Index samples = lesser(team().rows, SampleTrees::most_samples);
    const auto roots = tabulate<unsigned>(space, samples, SampleTrees{forest, team().rows});
    std::map<unsigned, Index> counts;
    for (const unsigned tree : fetch(space, roots.data(), samples)) ++counts[tree];
    const Index large = greater<Index>(2, divide_up(samples, most_fields - first_connected));
    NumberFields<T> number{forest, diagonal, field_.data()};
    Index left = 0;
    for (const auto& [tree, count] : counts) {
      if (count >= large) number.roots[number.count++] = tree;
      left += count >= large ? 0 : count;
    }
    space.for_each(team().rows, number);
    return left < large;
  }

  /// The first two fields are the same on all ranks.
  CONJURE_COLD Sizes largest(const T* v, const T* diagonal = nullptr) const {
    const Space& space = team().space;
    const Index rows = team().rows;
    space.fill_bytes(table_.data(), 0, table_.bytes());
    // As in `least`, a few go first.
    if (rows > 4096)
      space.for_each(256, LargestOfFields<T>{field_.data(), v, diagonal, table_.data(), rows / 256});
    space.for_each(rows, LargestOfFields<T>{field_.data(), v, diagonal, table_.data(), 1});
    const std::vector<Index> keys = fetch(space, table_.data(), table_.size());
    Sizes sizes{};
    for (std::size_t k = 0; k < sizes.size(); ++k)
      sizes[k] = size_of_descending(k < first_connected ? team().comm.least(keys[k]) : keys[k]);
    return sizes;
  }

  CONJURE_COLD void write(const Sizes& sizes, T* out) const {
    std::array<Index, most_fields> keys{};
    for (std::size_t k = 0; k < keys.size(); ++k) keys[k] = descending(sizes[k]);
    team().space.upload(table_.data(), keys.data(), table_.bytes());
    team().space.for_each(team().rows, SpreadSizes<T>{field_.data(), table_.data(), out});
  }

  AnyOperator<T, Space> a_;
  Buffer<std::uint8_t> field_;  // of each row
  Buffer<Index> table_;         // a number for each field
};

}  // namespace conjure::detail
