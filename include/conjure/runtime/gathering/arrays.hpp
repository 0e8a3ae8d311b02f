// The caller's arrays on their way to the solver rank and back. Without gathering they pass through
// untouched.
#pragma once

#include <algorithm>
#include <limits>
#include <memory>

#include "conjure/matrix/distributed/checks.hpp"
#include "conjure/runtime/gathering/funnel.hpp"
#include "conjure/runtime/gathering/renumbering.hpp"

namespace conjure::detail {

template <class T>
class GatheredArrays {
 public:
  /// Collective. `space` is null on the ranks that do not solve.
  CONJURE_COLD GatheredArrays(Gathering& gathering, const AnyMemory* space, const Partition& partition,
                              int rank)
      : gathering_(gathering),
        space_(space),
        host_(gathering.place().threads),
        rank_(rank),
        global_rows_(partition.total()),
        local_(partition.of(rank)),
        rows_(gathering.tally(local_.count)),
        renumber_(partition, gathering.places()) {
    if (!gathering.gathers()) return;
    // b and x fit whole, so that a rank can leave them there and go.
    const auto bytes_for = [](Index rows) {
      return divide_up(2 * rows * Index{sizeof(T)} + 1, 1 << 16) << 16;
    };
    Index bytes = 0;
    for (const Index rows : rows_.counts) bytes += bytes_for(rows);
    window_ = gathering.share(bytes);
    for (char* next = window_.data(); const Index rows : rows_.counts)
      next += regions_.emplace_back(Region{next, bytes_for(rows)}).bytes;
    pin(2 * funnel_slot_bytes);
  }

  Rows local_rows() const { return local_; }
  Index global_rows() const { return global_rows_; }

  /// What a call passes: perhaps `count` vectors that are only read, and as many that are written.
  struct Vectors {
    std::optional<View<const T>> in;
    const char* in_name;
    View<T> out;
    const char* out_name;
    bool reads_out;
    Index count = 1;
  };

  /// Gets the group's vectors, and says whether it has written any.
  using Work = std::function<bool(View<const T> in, View<T> out, Packet& answer)>;

  /// Collective. Begins a step in which the solver ranks work. The others return once they have handed their
  /// parts in, which for a pair of vectors needs no waiting unless they `stay`, for the faster way in rounds.
  CONJURE_COLD void begin(const Vectors& given, bool stay, const Terms& terms, const Work& work) {
    const View<const T> in = given.in.value_or(View<const T>());
    const Index ins = given.in ? given.count : 0;
    const auto check = [&] {
      if (given.in) check_distinct(in, given.out, text(given.in_name, " and ", given.out_name).c_str());
      if (given.in) check_vectors(in, ins, given.in_name);
      check_vectors(given.out, given.count, given.out_name);
    };
    if (!gathering_.gathers())
      return gathering_.begin(check, [&](Packet& answer) { work(in, given.out, answer); }, terms);
    if (!stay) pin(std::numeric_limits<Index>::max());
    out_ = given.out;
    outwards_.emplace(gathering_, space_, regions_, rows_, given.count, stay);
    const Funnel<T> inwards(gathering_, space_, regions_, rows_, ins + (given.reads_out ? given.count : 0),
                            stay);
    const auto fill = [&](Index array, Index first, Index count, T* slot) {
      std::copy_n(
          (array < ins ? in.data() + array * local_.count : out_.data() + (array - ins) * local_.count) +
              first,
          count, slot);
    };
    const auto lead = [&](Packet& answer) {
      const Buffer<T> all = staging((ins + given.count) * rows_.total);
      const View<T> out(all.data() + ins * rows_.total, given.count * rows_.total);
      inwards.drain(all.data(), fill);
      if (work({all.data(), ins * rows_.total}, out, answer)) outwards_->pour(out.data(), take());
    };
    gathering_.begin(
        [&] {
          check();
          inwards.post(fill);
        },
        lead, terms);
    if (!gathering_.solves()) inwards.feed(fill);
  }

  /// Ends that step, and returns its answer.
  Packet end() {
    if (!gathering_.solves()) outwards_->collect(take());
    return gathering_.end();
  }

  /// Collective. The group's parts of a vector, for the solver rank to copy.
  CONJURE_COLD Buffer<T> vector(View<const T> part, const char* name) {
    gathering_.check([&] { check_vectors(part, 1, name); });
    return gathered(part);
  }

  /// Collective. The same for parts of any size, and for numbers.
  CONJURE_COLD Buffer<T> joined(View<const T> part, const char* name) {
    if (gathering_.gathers()) gathering_.check([&] { check_host(part.data(), part.size(), name); });
    return gathered(part);
  }

  /// `memory` keeps the result.
  CONJURE_COLD Indices joined(Indices part, const char* name, Buffer<Index>& memory) {
    if (!gathering_.gathers()) return part;
    gathering_.check([&] { check_host(part.data(), part.size(), name); });
    memory = gather<Index>(part.size(), [&](Index* to, Index first, Index count) {
      for (Index k = 0; k < count; ++k) to[k] = part[first + k];
    });
    return memory;
  }

  /// Values for the solver rank, with the array that they lie in.
  struct GatheredValues {
    ValueParts<T> parts;
    Buffer<T> memory{};
  };

  /// Collective. The group's new values, in the solver's space. This rank must give as many as `expected`.
  /// They are read once, so the solver looks for NaN and Inf, and `name_bad_value` then says whose they are.
  CONJURE_COLD GatheredValues new_values(const ValueParts<T>& local, Index expected) {
    if (!gathering_.gathers()) return {local};
    gathering_.check([&] {
      for (const View<const T>& part : local.parts()) check_host(part.data(), part.size(), "the values");
      if (local.size() != expected) checked_values(host_, local, expected, rank_);
    });
    const auto [distinct, places] = local.distinct();
    const Buffer<T> all = values(distinct);
    std::vector<View<const T>> parts;
    Packet layouts = gathering_.collect(Packet().put(places).put(distinct.size()));
    for (const T* first = all.data(); !layouts.exhausted(); first += layouts.take<Index>()) {
      for (const Slice place : layouts.take<std::vector<Slice>>())
        parts.emplace_back(first + place.first, place.count);
    }
    return {ValueParts<T>(parts), all};
  }

  CONJURE_COLD void name_bad_value(const ValueParts<T>& local) {
    if (gathering_.gathers()) gathering_.check([&] { checked_values(host_, local, local.size(), rank_); });
  }

  /// A matrix for the solver rank, with the arrays that it points to.
  struct Gathered {
    MatrixInput<T> input;
    IndexBuffer row_array{};
    IndexBuffer column_indices{};
    Buffer<T> values{};
  };

  /// Collective. The group's triplets or rows, in the solver's space and numbering. Each rank checks its own,
  /// so that an error can name it.
  CONJURE_COLD Gathered matrix(const MatrixInput<T>& local) {
    Gathered all{local};
    all.input.rows = rows_.total;
    all.input.columns = global_rows_;
    if (!gathering_.gathers()) return all;
    gathering_.check([&] {
      check_host(local.row_array.data(), local.row_array.size(), "the matrix");
      check_host(local.column_indices.data(), local.column_indices.size(), "the matrix");
      check_host(local.values.data(), local.values.size(), "the matrix");
      if (local.is_csr()) {
        checked_own_rows(host_, local, local_.first, global_rows_, rank_);
      } else {
        for_each_checked_piece(host_, local, global_rows_, rank_, [](auto&&...) {});
      }
    });
    all.row_array = local.is_csr() ? offsets(local) : indices(local.row_array, local.base);
    all.column_indices = indices(local.column_indices, local.base);
    all.values = values(local.values);
    all.input = {local.form, rows_.total, global_rows_, all.row_array.view(), all.column_indices.view(),
                 all.values};
    all.input.callers_rows = renumber_.names();
    all.input.shares = rows_.counts;
    return all;
  }

 private:
  /// Up to so many bytes of each region. That takes longer than copying them, so only what is used.
  CONJURE_COLD void pin(Index most) {
    if (space_ == nullptr || most <= std::exchange(most_pinned_, greater(most_pinned_, most))) return;
    pinned_.clear();
    for (const Region& region : regions_)
      pinned_.push_back(space_->pin(region.data, lesser(region.bytes, most)));
  }

  /// Refuses what a gathered rank cannot copy.
  void check_host(const void* array, Index size, const char* name) const {
    if (size > 0 && !is_host_memory(array)) {
      fail("rank ", rank_, ": ", name,
           " must be on the host while ranks are gathered; for arrays on the GPU, use -solver_ranks all");
    }
  }

  Buffer<T> values(const ValueParts<T>& local) {
    return gather<T>(local.size(), [&](T* to, Index first, Index count) { local.copy({first, count}, to); });
  }

  /// Each rank gives the ends of its rows, and the group's first also the start.
  IndexBuffer offsets(const MatrixInput<T>& local) {
    const Index shift = gathering_.tally(local.values.size()).local.first - local.base;
    const Index skipped = gathering_.solves() ? 0 : 1;
    return {{}, gather<Index>(local_.count + 1 - skipped, [&](Index* to, Index first, Index count) {
              for (Index k = 0; k < count; ++k) to[k] = local.row_array[skipped + first + k] + shift;
            })};
  }

  void check_vectors(View<const T> parts, Index count, const char* name) const {
    if (parts.size() != count * local_.count) {
      fail("rank ", rank_, ": ", name, " has ", parts.size(), " elements, but the rank owns ", local_.count,
           " rows", count != 1 ? text(" of ", count, " vectors") : "");
    }
    if (gathering_.gathers()) check_host(parts.data(), parts.size(), name);
  }

  Buffer<T> gathered(View<const T> part) {
    return gathering_.gathers() ? values(part) : Buffer<T>::borrow(part.data(), part.size());
  }

  /// In the solver's space. That of a pair of vectors is kept for the next call.
  Buffer<T> staging(Index size) {
    const BookedAs booked(space_->ledger(), Purpose::staging);
    if (size != 2 * rows_.total) return {*space_, size};
    if (staged_.empty()) staged_ = {*space_, size};
    return staged_;
  }

  typename Funnel<T>::Copy take() const {
    return [this](Index array, Index first, Index count, T* slot) {
      std::copy_n(slot, count, out_.data() + array * local_.count + first);
    };
  }

  IndexBuffer indices(Indices local, int base) {
    const auto fill = [&]<class I>(I* to, Index first, Index count) {
      for (Index k = 0; k < count; ++k) to[k] = static_cast<I>(renumber_(local[first + k] - base));
    };
    if (global_rows_ > std::numeric_limits<std::int32_t>::max())
      return {{}, gather<Index>(local.size(), fill)};
    return {gather<std::int32_t>(local.size(), fill), {}};
  }

  template <class U, class Fill>
  Buffer<U> gather(Index count, const Fill& fill) {
    const Gathering::Tally items = gathering_.tally(count);
    const Funnel<U> funnel(gathering_, space_, regions_, items, 1);
    const auto copy = [&](Index /*array*/, Index first, Index some, U* slot) { fill(slot, first, some); };
    Buffer<U> all;
    gathering_.begin([&] { funnel.post(copy); },
                     [&](Packet& /*answer*/) { funnel.drain((all = {*space_, items.total}).data(), copy); });
    if (!gathering_.solves()) funnel.feed(copy);
    gathering_.end();
    return all;
  }

  Gathering& gathering_;
  const AnyMemory* space_;
  Host host_;
  int rank_;
  Index global_rows_;
  Rows local_;
  Gathering::Tally rows_;
  Renumbering renumber_;
  SharedMemory window_;
  std::vector<std::shared_ptr<void>> pinned_;
  Index most_pinned_ = 0;
  std::vector<Region> regions_;
  Buffer<T> staged_;
  View<T> out_;  // of the step that has begun, like the next
  std::optional<Funnel<T>> outwards_;
};

}  // namespace conjure::detail
