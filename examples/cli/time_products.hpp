// The time of a product on a solver rank: whole, and with several solver ranks also part by part.
#pragma once

#include <conjure/runtime/solver.hpp>
#include <vector>

#include "cli/job.hpp"
#include "cli/stopwatch.hpp"

namespace example {

template <class T>
conjure::detail::Buffer<T> filled_with(const conjure::detail::AnyMemory& memory, Index size, T value) {
  const conjure::detail::Buffer<T> all(memory, size);
  const std::vector<T> piece(static_cast<std::size_t>(std::min<Index>(size, 1 << 20)), value);
  for (Index at = 0; at < size; at += std::ssize(piece))
    memory.upload(all.data() + at, piece.data(), std::min(std::ssize(piece), size - at) * Index{sizeof(T)});
  return all;
}

/// Collective over the solver ranks.
template <class T>
ProductTimes time_products(const conjure::detail::Engine<T>& engine, Index count) {
  namespace detail = conjure::detail;
  using Part = detail::ProductPart;
  const detail::Site* site = engine.site();
  const detail::ProductProbe<T> probe = engine.probe_product();
  const auto x = filled_with<T>(site->memory, probe.columns, 1);
  const auto y = filled_with<T>(site->memory, probe.rows, 0);
  const auto each = [&](Part part) {
    const std::function<void()> once = [&] { probe.enqueue(part, x.data(), y.data()); };
    once();  // loads the kernels
    const double seconds = seconds_on_all(probe.solver_ranks, &site->memory, [&] {
      // Only whole products go into the profile.
      const auto call =
          begin_call(part == Part::whole ? site : nullptr, detail::Stage::solve, detail::Purpose::caller);
      for (Index left = count; left > 0; left -= 64)
        detail::Batch(site->memory.ledger().recorder())
            .enqueue(once, static_cast<int>(std::min<Index>(left, 64)));
    });
    return seconds / static_cast<double>(count);
  };
  const double whole = each(Part::whole);
  const std::string transport = engine.summary().transport.letters;
  if (probe.solver_ranks.size() == 1) return {transport, whole, whole};
  return {transport, whole, each(Part::kernels), each(Part::pack), each(Part::transfer)};
}

}  // namespace example
