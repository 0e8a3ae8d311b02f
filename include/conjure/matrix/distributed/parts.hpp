// What a distributed matrix is inside, on one rank: its own square block in any format, and its border.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "conjure/comm/transports/halo.hpp"
#include "conjure/matrix/operators/any_matrix.hpp"
#include "conjure/matrix/csr.hpp"
#include "conjure/matrix/distributed/product.hpp"
#include "conjure/matrix/distributed/split.hpp"

namespace conjure::detail {

/// All that moves values between ranks is collective. Members that are defined below the class are compiled
/// once by conjure::compiled.
template <class T, class Space, class Storage>
struct DistributedParts final : OperatorModel<T, Space> {
  using Options = typename Storage::Options;
  using OperatorModel<T, Space>::team;
  static constexpr bool distributed = true;

  std::optional<StoredParts<T, Space, Storage>> own;
  std::optional<StoredParts<T, Space, CsrStorage<T>>> border;
  std::vector<Index> ghosts;  // the global number of each of the border's columns

  /// Bad input on any rank throws on all.
  CONJURE_COLD DistributedParts(const Space& space, const Network& network, const MatrixInput<T>& given,
                                const Options& options)
      : DistributedParts(space, network, Partition(network.comm, given.rows), given, options) {}

  const Space& space() const { return team.space; }
  const StoredParts<T, Space, Storage>& own_block() const { return *own; }

  /// Runs a phase over the rows of a product. Its step gets the sums over all ranks.
  template <Fusion Needed = Fusion::epilogue, class Phase, class State = Nothing>
  void multiply([[maybe_unused]] const Phase& phase, [[maybe_unused]] State* state = nullptr) const {
    if constexpr (Needed <= lesser(Fusion::expression, most_fusion_in<Space>)) {
      pack(phase, state);
      team.transport->begin_halo(halo_.parcel());
      multiply_interior<Needed>(phase, state);
      team.transport->end_halo(halo_.parcel());
      multiply_border(phase, state);
      if constexpr (Phase::sums > 0) {
        team.transport->begin_sum(Phase::sums);
        team.end(phase, state);
      }
    }
  }

  void apply(const T* x, T* y, Gate gate) const override;
  void residual(const T* b, const T* x, double scale, T* r) const override;
  void multiply_part(ProductPart part, const Multiply<T>& phase) const;
  void diagonal(T* d) const override { own->diagonal(d); }
  double largest_row() const override { return own->largest_row() + border->largest_row_of(false); }
  void walk(const RowWalk<T>& walk) const override;
  CONJURE_COLD void follow_links(const FieldLinks<T>& links) const override;

  /// Ranks may fuse differently, since they exchange the same. A second product would cost a second halo.
  Cost cost() const override {
    return {own->cost().bytes + border->cost().bytes, lesser(own->cost().fusion, Fusion::expression), false};
  }

  std::string format() const override { return own->format(); }

  CONJURE_COLD std::string description() const override {
    const std::string reason = team.transport->reason();
    return text(own->description(), "; on this rank ", team.rows, " rows, ", border->rows(), " of them with ",
                border->columns, " ghosts",
                reason.empty() ? "" : text("; transport ", team.transport->name(), ", since ", reason));
  }

  CONJURE_COLD void sample_border(const Buffer<SampledRow>& rows) const {
    border->storage.visit([&]<class Layout>(const Layout& layout) {
      space().for_each(rows.size(), SampleBorder<Layout>{layout, border_rows_.data(), rows.data()});
    });
  }

  CONJURE_COLD void update_values(View<const T> values);
  CONJURE_COLD CsrData<T> rows_with_ghosts() const;

  /// For an export of the own block that includes the border.
  CONJURE_COLD RowTails<T> tails() const {
    check_shape(team.rows, team.rows + border->columns);
    return {plain_rows(space(), border->sorted_rows().csr), border_words_.data()};
  }

 private:
  CONJURE_COLD DistributedParts(const Space& space, const Network& network, const Partition& partition,
                                const MatrixInput<T>& given, const Options& options);

  template <class Phase, class State>
  void pack(const Phase& phase, State* state) const {
    if (wanted_.empty()) return;
    space().run(Elements{wanted_.size()}, Pack<T, Phase>{phase, wanted_.data(), halo_.outgoing()}, state);
  }

  template <Fusion Needed = Fusion::epilogue, class Phase, class State>
  void multiply_interior(const Phase& phase, State* state) const {
    own->template multiply<Needed>(
        Interior<Phase>{{phase, team.transport->totals()}, border_words_.data(), aside_.data()}, state);
  }

  template <class Phase, class State>
  void multiply_border(const Phase& phase, State* state) const {
    if (border_rows_.empty()) return;
    border->multiply(
        Border<T, Phase>{
            {phase, team.transport->totals()}, halo_.ghosts(), border_rows_.data(), aside_.data()},
        state);
  }

  /// Work on the own block or the border, whose errors then name the rank, and global rows and columns.
  template <class Work>
  void on_block(bool is_border, const Work& work) const {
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

  Buffer<Local> narrowed(const std::vector<Index>& rows, Index first) const {
    std::vector<Local> local;
    local.reserve(rows.size());
    for (const Index row : rows) local.push_back(static_cast<Local>(row - first));
    return copy_of(space(), local);
  }

  Buffer<std::uint64_t> words_of(const std::vector<Index>& border_rows) const {
    std::vector<std::uint64_t> words(static_cast<std::size_t>(divide_up(team.rows, 32)));
    for (std::size_t b = 0; b < border_rows.size(); ++b) {
      std::uint64_t& word = words[static_cast<std::size_t>(border_rows[b] / 32)];
      word |= (word == 0 ? b << 32U : 0) | std::uint64_t{1} << (border_rows[b] % 32);
    }
    return copy_of(space(), words);
  }

  ValueRoutes<T> routes_;
  Buffer<Local> wanted_;  // the own rows that other ranks read, by rank
  HaloArrays<T> halo_;
  Buffer<Local> border_rows_;
  Buffer<std::uint64_t> border_words_;
  Buffer<double> aside_;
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
    border_rows_ = narrowed(split.border_rows, 0);
    ghosts = split.ghosts;
    on_block(false, [&] { own.emplace(space, std::exchange(split.own, {})(), options); });
    on_block(true, [&] { border.emplace(space, assemble(space, split.border), MatrixOptions{}); });
    border_words_ = words_of(split.border_rows);
    aside_ = {space, split.border.rows};

    this->own_nonzeros = own->nonzeros + border->nonzeros;
    this->nonzeros = comm.total(this->own_nonzeros);
    const Routes requests(comm, partition, ghosts);
    wanted_ = narrowed(requests.deliver(comm, ghosts), team.first_row);
    comm.agree([] {});
    team.transport = network.open(requests.reversed());
    halo_ = {space, *team.transport, requests.reversed()};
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
  pack(Multiply<T>{walk.x, walk.out}, static_cast<Nothing*>(nullptr));
  team.transport->begin_halo(halo_.parcel());
  own->walk(walk);
  team.transport->end_halo(halo_.parcel());
  RowWalk<T> rest = walk;
  rest.x = halo_.ghosts();
  rest.border = border_rows_.data();
  border->walk(rest);
}

template <class T, class Space, class Storage>
void DistributedParts<T, Space, Storage>::follow_links(const FieldLinks<T>& links) const {
  if (!links.among_ranks) return own->follow_links(links);
  const Multiply<T> input{links.x, links.out};
  multiply_part(ProductPart::pack, input);
  multiply_part(ProductPart::transfer, input);
  border->follow_links({links.diagonal, {}, nullptr, true, halo_.ghosts(), links.out, border_rows_.data()});
}

template <class T, class Space, class Storage>
void DistributedParts<T, Space, Storage>::multiply_part(ProductPart part, const Multiply<T>& phase) const {
  Nothing* const stateless = nullptr;
  if (part == ProductPart::whole) multiply(phase);
  if (part == ProductPart::pack) pack(phase, stateless);
  if (part == ProductPart::kernels) {
    multiply_interior(phase, stateless);
    multiply_border(phase, stateless);
  }
  if (part == ProductPart::transfer) {
    team.transport->begin_halo(halo_.parcel());
    team.transport->end_halo(halo_.parcel());
  }
}

template <class T, class Space, class Storage>
void DistributedParts<T, Space, Storage>::update_values(View<const T> values) {
  team.comm.agree([&] {
    const auto reached = checked_values(space(), values, routes_.inputs, team.comm.rank());
    const auto parts = routes_.split(space(), team.comm, reached);
    Buffer<T> inner;
    Buffer<T> outer;
    team.comm.agree([&] {
      on_block(false, [&] { inner = own->checked(parts.own); });
      on_block(true, [&] { outer = border->checked(parts.border); });
    });
    ++*this->version;
    on_block(false, [&] {
      own->take(inner);
      border->take(outer);
    });
  });
}

template <class T, class Space, class Storage>
CsrData<T> DistributedParts<T, Space, Storage>::rows_with_ghosts() const {
  const CsrData<T> inner = own->sorted_rows().csr;
  return export_rows(space(), inner.view(), inner.rows, Export::everything, tails());
}

}  // namespace conjure::detail
