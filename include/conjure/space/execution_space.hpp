#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <string>

#include "conjure/core/accounting/ledger.hpp"
#include "conjure/space/loops/phase.hpp"

namespace conjure {
namespace detail {

/// Stands for any loop body and any phase in the concept below.
struct AnyBody {
  static constexpr int sums = 0;
  CONJURE_HD void operator()(Index /*i*/) const {}
  CONJURE_HD static Nothing read(Index /*i*/) { return {}; }
  CONJURE_HD static Sums<0> write(Index /*i*/, Nothing /*loaded*/) { return {}; }
};

/// A loop body in which each index reads a stretch of memory of its own.
template <class Body>
concept WalksRows = Body::walks_rows;

/// Bytes at `mailbox()`, for the atomics of a search, and at `outbox()`, where sums are left for a quick
/// download.
inline constexpr int mailbox_bytes = 256;

}  // namespace detail

/// Where data lives and loops run. Copies of a space share its resources, and all work on one is ordered.
/// docs/architecture.md gives each operation's contract.
template <class S>
concept ExecutionSpace =
    std::copy_constructible<S> && std::equality_comparable<S> &&
    requires(const S space, void* to, const void* from, Index n, Index* counts, std::uint64_t* keys,
             std::uint32_t* items, detail::Nothing* state, const std::function<void()>& work) {
      { S::is_gpu } -> std::convertible_to<bool>;
      { S::lanes } -> std::convertible_to<int>;
      { space.description() } -> std::convertible_to<std::string>;
      { space.allocate(n) } -> std::same_as<std::shared_ptr<void>>;
      { space.holds(from) } -> std::same_as<bool>;
      { space.ledger() } -> std::same_as<detail::Ledger&>;
      { space.mailbox() } -> std::same_as<void*>;
      { space.outbox() } -> std::same_as<void*>;
      space.copy(to, from, n);
      space.upload(to, from, n);
      space.download(to, from, n);
      space.fill_bytes(to, 0, n);
      space.for_each(n, detail::AnyBody{});
      space.run(detail::Elements{n}, detail::AnyBody{}, state);
      space.scan(counts, n);
      space.sort(keys, items, n, 64);
      space.synchronize();
    };

namespace detail {

/// A space whose work is queued, so that launches are worth recording and the host should not wait for each.
template <class S>
concept QueuedSpace = ExecutionSpace<S> && requires(const S space, const std::function<void()>& work) {
  { space.record(work) } -> std::same_as<std::function<void()>>;
  space.rehearse(work);
};

}  // namespace detail
}  // namespace conjure
