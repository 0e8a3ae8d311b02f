// Multigrid needs whole nodes, one after the other. This gives them to it where the unknowns are numbered in
// another way, or some were removed: a row of the identity then stands in each vacant place.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "conjure/precond/composed/composed.hpp"

namespace conjure::detail {

struct IsVacant {
  const Local* rows;
  CONJURE_HD bool operator()(Index k) const { return rows[k] < 0; }
};

/// The row in each place. An unknown that is no displacement gets a node to itself.
CONJURE_COLD inline std::vector<Local> rows_by_nodes(const Nodes& nodes) {
  const auto size = static_cast<std::size_t>(nodes.dimension);
  const Local last = nodes.places.empty() ? -1 : std::ranges::max(nodes.places);
  std::vector<Local> rows((static_cast<std::size_t>(last + 1) + size - 1) / size * size, -1);
  for (Local row = 0; const Local place : nodes.places) {
    if (place < 0) rows.resize(rows.size() + size, -1);
    rows[place < 0 ? rows.size() - size : static_cast<std::size_t>(place)] = row++;
  }
  return rows;
}

template <class T, class Space>
using MakeMultigrid = std::function<BuiltInPointer<T, Space>(const PreconditionerInput<T, Space>&)>;

template <class T, class Space>
class ByNodes final : public Composed<T, Space> {
  using Make = MakeMultigrid<T, Space>;

 public:
  CONJURE_COLD ByNodes(const AnyMatrix<T, Space>& a, const PreconditionerInput<T, Space>& given,
                       const Make& make)
      : Composed<T, Space>(a, given),
        make_(make),
        nodes_(a.team(), copy_of(a.team().space, rows_by_nodes(*given.structure.nodes)), false),
        modes_(picked_vectors(nodes_, given.near_null_space, a.team().rows)),
        r_(filled<T>(a.team().space, nodes_.team.rows, 0)),
        z_(filled<T>(a.team().space, nodes_.team.rows, 0)) {}

  const char* name() const override { return "amg"; }

 private:
  CONJURE_COLD void compose() override {
    const Space& space = this->team().space;
    const auto vacant = tabulate<T>(space, nodes_.team.rows, IsVacant{nodes_.rows.data()});
    const SpreadMatrix<T, Space> padded =
        SpreadMatrix(this->matrix()).block(&nodes_, &nodes_).plus_diagonal(vacant);
    inner_.set_matrix(padded, this->input().store);
    inner_.set_up([&] {
      PreconditionerInput<T, Space> own = inner_.input(this->input());
      own.block_size = this->input().structure.nodes->dimension;
      own.near_null_space = {modes_.begin(), modes_.end()};
      return make_(own);
    });
  }

  void run(const T* r, T* z, Gate gate, bool transposed) const override {
    nodes_.pick(r, r_.data(), gate);
    inner_.apply(r_.data(), z_.data(), gate, transposed);
    nodes_.put(z_.data(), z, gate);
  }

  CONJURE_COLD std::string describe() const override {
    return text(inner_.preconditioner()->description(),
                "\n    with the unknowns ordered by their points, in ",
                nodes_.team.global_rows / this->input().structure.nodes->dimension, " nodes");
  }

  Make make_;
  Selection<Space> nodes_;
  std::vector<Buffer<T>> modes_;
  Buffer<T> r_;
  Buffer<T> z_;
  Inner<T, Space>& inner_ = this->add_inner();
};

/// Collective. What `make` returns, for the input's nodes.
template <class T, class Space>
BuiltInPointer<T, Space> make_by_nodes(PreconditionerInput<T, Space> input,
                                       const MakeMultigrid<T, Space>& make) {
  const Team<Space>& team = input.matrix.team();
  const Nodes& nodes = *input.structure.nodes;
  team.comm.agree([&] { check_one_for_each_row("the coordinates", std::ssize(nodes.places), team.rows); });
  const auto in_place = [next = 0](Local place) mutable { return place == next++; };
  if (!team.comm.any(team.rows % nodes.dimension != 0 || !std::ranges::all_of(nodes.places, in_place))) {
    input.block_size = nodes.dimension;
    return make(input);
  }
  return build_preconditioner<ByNodes<T, Space>>(input.matrix, input, make);
}

}  // namespace conjure::detail
