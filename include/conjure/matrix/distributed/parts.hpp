// What a distributed matrix is inside, on one rank: its own square block in any format, and its border.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "conjure/matrix/csr.hpp"
#include "conjure/matrix/distributed/ghost_columns.hpp"
#include "conjure/matrix/distributed/split.hpp"

namespace conjure::detail {

/// All that moves values between ranks is collective. Members that are defined below the class are compiled
/// once by conjure::compiled.
template <class T, class Space, class Storage>
struct DistributedParts final : OperatorModel<T, Space> {
  using Options = typename Storage::Options;
  using OperatorModel<T, Space>::team, OperatorModel<T, Space>::ghosts;
  static constexpr bool distributed = true;

  std::optional<StoredParts<T, Space, Storage>> owned;
  std::optional<StoredParts<T, Space, CsrStorage<T>>> border;

  /// Bad input on any rank throws on all.
  CONJURE_COLD DistributedParts(const Space& space, const Network& network, const MatrixInput<T>& given,
                                const Options& options)
      : DistributedParts(space, network, Partition(network.comm, given.rows), given, options) {}

  /// With the other's pattern and order of values.
  CONJURE_COLD DistributedParts(const Space& space, const Network& network, const DistributedParts& other,
                                const ValueParts<T>& values, const Options& options);

  const Space& space() const { return team.space; }
  const StoredParts<T, Space, Storage>& owned_block() const { return *owned; }

  /// Runs a phase over the rows of a product. Its step gets the sums over all ranks.
  template <Fusion Needed = Fusion::epilogue, class Phase, class State = Nothing>
  void multiply([[maybe_unused]] const Phase& phase, [[maybe_unused]] State* state = nullptr,
                [[maybe_unused]] ProductPart part = ProductPart::whole) const {
    if constexpr (Needed <= lesser(Fusion::expression, most_fusion_in<Space>)) {
      overlap_->multiply(
          phase, state, [&](const auto& interior) { owned->template multiply<Needed>(interior, state); },
          [&](const auto& rest) { border->multiply(rest, state); }, part);
      if constexpr (Phase::sums > 0) {
        team.transport->begin_sum(Phase::sums);
        team.end(phase, state);
      }
    }
  }

  void relax_block(const Relax<T>& phase, const std::function<void()>& owned_block) const {
    overlap_->relax_block(phase, owned_block, border->storage.layout(), border->nonzeros);
  }

  void apply(const T* x, T* y, Gate gate) const override;
  void residual(const T* b, const T* x, double scale, T* r) const override;
  void diagonal(T* d) const override { owned->diagonal(d); }
  double largest_row() const override { return owned->largest_row() + border->largest_row_of(false); }
  void walk(const RowWalk<T>& walk) const override;
  void join_fields(const FieldSearch<T>& search) const override { owned->join_fields(search); }
  CONJURE_COLD void raise_to_ghosts(const T* diagonal, T* v) const override;

  /// Ranks may fuse differently, since they exchange the same. A second product would cost a second halo.
  Cost cost() const override {
    return {owned->cost().bytes + border->cost().bytes, lesser(owned->cost().fusion, Fusion::expression),
            false};
  }

  std::string format() const override { return owned->format(); }

  CONJURE_COLD std::string description() const override {
    const std::string reason = team.transport->reason();
    return text(owned->description(), "; on this rank ", team.rows, " rows, ", border->rows(),
                " of them with ", border->columns, " ghosts",
                reason.empty() ? "" : text("; transport ", team.transport->name(), ", since ", reason));
  }

  CONJURE_COLD void sample_border(const Buffer<SampledRow>& rows) const {
    using Sample = SampleBorder<CsrLayout<T>>;
    space().for_each(rows.size(), Sample{border->storage.layout(), border_rows_.data(), rows.data()});
  }

  void add_border_sizes(T* others) const { border->write_sizes(nullptr, others, border_rows_.data()); }

  CONJURE_COLD void update_values(const ValueParts<T>& values);
  CONJURE_COLD CsrData<T> rows_with_ghosts() const;

  /// For an export of the own block that includes the border.
  CONJURE_COLD RowTails<T> tails() const {
    check_shape(team.rows, team.rows + border->columns);
    return {plain_rows(space(), border->sorted_rows().csr), overlap_->border_words.data()};
  }

  BorderRows<T> border_rows() const { return {border_rows_, tails().border, overlap_->halo.plan()}; }

  /// Of `rows_with_ghosts` in another precision, with a halo in that one.
  template <class U>
  CONJURE_COLD GhostColumns<U, Space> ghost_columns(const CsrData<U>& rows) const {
    return {{team, overlap_->halo.plan()}, LooseRows<U>::of(rows), team.rows};
  }

 private:
  CONJURE_COLD DistributedParts(const Space& space, const Network& network, const Partition& partition,
                                const MatrixInput<T>& given, const Options& options);

  /// Inside `agree`, like the next. Those of the own block and of the border, each in CSR order.
  CONJURE_COLD Pair<Buffer<T>> checked(const ValueParts<T>& values) const;

  CONJURE_COLD void connect(const Network& network, const HaloPlan& plan) {
    this->local_nonzeros = owned->nonzeros + border->nonzeros;
    this->nonzeros = team.comm.total(this->local_nonzeros);
    team.transport = network.open(plan.routes);
    overlap_.emplace(HaloExchange<T, Space>(team, plan)).set_border(border_rows_, team.rows);
  }

  /// Work on the own block or the border, whose errors then name the rank, and global rows and columns.
  void on_block(bool is_border, const auto& work) const {
    naming_rank(team.comm.rank(), [&] {
      try {
        work();
      } catch (const BadEntry& bad) {
        if (!is_border) throw BadEntry(team.name_of(bad.row), team.name_of(bad.column), bad.value);
        throw BadEntry(team.name_of(fetch(space(), border_rows_.data() + bad.row)),
                       team.callers_rows(ghosts[static_cast<std::size_t>(bad.column)]), bad.value);
      }
    });
  }

  ValueRoutes<T> routes_;
  Buffer<Local> border_rows_;
  std::optional<Overlap<T, Space>> overlap_;
};

template <class T, class Space, class Storage>
DistributedParts<T, Space, Storage>::DistributedParts(const Space& space, const Network& network,
                                                      const Partition& partition, const MatrixInput<T>& given,
                                                      const Options& options)
    : OperatorModel<T, Space>(network.team(space, partition, given.callers_rows), given.rows) {
  const AnyComm& comm = team.comm;
  comm.agree([&] {
    SplitMatrix<T> split = split_matrix(space, comm, partition, given);
    routes_ = std::move(split.values);
    border_rows_ = copy_of(space, std::vector<Local>(split.border_rows.begin(), split.border_rows.end()));
    ghosts = split.ghosts;
    on_block(false, [&] { owned.emplace(space, std::exchange(split.owned, {})(), options); });
    on_block(true, [&] { border.emplace(space, assemble(space, split.border), MatrixOptions{}); });
    comm.agree([] {});
    connect(network, plan_halo(space, comm, {team.first_row, team.rows, ghosts}));
  });
}

template <class T, class Space, class Storage>
DistributedParts<T, Space, Storage>::DistributedParts(const Space& space, const Network& network,
                                                      const DistributedParts& other,
                                                      const ValueParts<T>& values, const Options& options)
    : OperatorModel<T, Space>(
          network.team(space, Partition(network.comm, other.team.rows), other.team.callers_rows),
          other.columns),
      routes_(other.routes_),
      border_rows_(other.border_rows_) {
  ghosts = other.ghosts;
  Pair<Buffer<T>> ordered;
  other.team.comm.agree([&] { ordered = other.checked(values); });
  team.comm.agree([&] {
    owned.emplace(space, *other.owned, ordered.first, options);
    border.emplace(space, *other.border, ordered.second, MatrixOptions{});
    connect(network, other.overlap_->halo.plan());
  });
}

template <class T, class Space, class Storage>
void DistributedParts<T, Space, Storage>::apply(const T* x, T* y, Gate gate) const {
  multiply(Multiply<T>{x, y, nullptr, 1, gate});
}

template <class T, class Space, class Storage>
void DistributedParts<T, Space, Storage>::residual(const T* b, const T* x, double scale, T* r) const {
  multiply(Multiply<T, double>{x, r, b, scale});
}

template <class T, class Space, class Storage>
void DistributedParts<T, Space, Storage>::walk(const RowWalk<T>& walk) const {
  const HaloExchange<T, Space>& halo = overlap_->halo;
  halo.pack(Multiply<T>{walk.x, walk.out});
  halo.begin();
  owned->walk(walk);
  halo.end();
  RowWalk<T> rest = walk;
  rest.x = halo.arrived();
  rest.border = border_rows_.data();
  border->walk(rest);
}

template <class T, class Space, class Storage>
void DistributedParts<T, Space, Storage>::raise_to_ghosts(const T* diagonal, T* v) const {
  const HaloExchange<T, Space>& halo = overlap_->halo;
  halo.pack(Multiply<T>{v, v});
  halo.begin();
  halo.end();
  space().for_each(border->rows(),
                   RaiseToGhosts<T, CsrLayout<T>>{border->storage.layout(), border_rows_.data(), diagonal,
                                                  halo.arrived(), v});
}

template <class T, class Space, class Storage>
Pair<Buffer<T>> DistributedParts<T, Space, Storage>::checked(const ValueParts<T>& values) const {
  const auto reached = checked_values(space(), values, routes_.inputs, team.comm.rank());
  const auto parts = routes_.split(space(), team.comm, reached);
  // What has nothing to be sorted is borrowed, from arrays that end here.
  const auto lasting = [&](const Buffer<T>& ordered) {
    return ordered.data() == parts.owned.data() ? parts.owned : detail::owned(space(), ordered);
  };
  Pair<Buffer<T>> both;
  team.comm.agree([&] {
    on_block(false, [&] { both.first = lasting(owned->checked(View<const T>(parts.owned))); });
    on_block(true, [&] { both.second = lasting(border->checked(View<const T>(parts.border))); });
  });
  return both;
}

template <class T, class Space, class Storage>
void DistributedParts<T, Space, Storage>::update_values(const ValueParts<T>& values) {
  team.comm.agree([&] {
    const Pair<Buffer<T>> ordered = checked(values);
    ++*this->version;
    on_block(false, [&] {
      owned->take(ordered.first);
      border->take(ordered.second);
    });
  });
}

template <class T, class Space, class Storage>
CsrData<T> DistributedParts<T, Space, Storage>::rows_with_ghosts() const {
  const CsrData<T> inner = owned->sorted_rows().csr;
  return export_rows(space(), inner.view(), inner.rows, Export::everything, tails());
}

}  // namespace conjure::detail
