#pragma once

#include <string>

#include "conjure/precond/registry/row.hpp"
#include "conjure/precond/smoothers/invert_block.hpp"
#include "conjure/space/host.hpp"

namespace conjure {
namespace detail {

/// Throws for a singular one.
template <class T, class Space>
CONJURE_COLD void invert_diagonal_blocks(const AnyMatrix<T, Space>& a, const DiagonalBlocks<T>& blocks) {
  const Team<Space>& team = a.team();
  team.space.fill_bytes(blocks.values, 0, team.rows * blocks.size * Index{sizeof(T)});
  a.entries()->add_blocks(blocks);
  const Index count = team.rows / blocks.size;
  const Index singular = first_where(team.space, count, InvertBlock<T>{blocks});
  if (singular == count) return;
  const Index first = team.name_of(singular * blocks.size);
  fail("diagonal block ", first / blocks.size, " is singular: rows ", first, " to ", first + blocks.size - 1,
       " (counted from 0)");
}

template <class T>
struct ByTransposedBlocks {
  DiagonalBlocks<T> blocks;
  const T* r;
  CONJURE_HD T operator()(Index i) const { return transposed_product(blocks, i, r + blocks.first_of(i)); }
};

template <class T, class Space>
class BlockJacobiModel final : public BuiltIn<T, Space> {
 public:
  CONJURE_COLD BlockJacobiModel(const AnyMatrix<T, Space>& a, Index size) : BuiltIn<T, Space>(a) {
    const Team<Space>& team = a.team();
    a.check_square();
    check_block_size(team, size);
    values_ = {team.space, team.rows * size};
    blocks_ = {values_.data(), team.rows, static_cast<int>(size)};
  }

  const char* name() const override { return "pbjacobi"; }
  std::string describe() const override { return text("pbjacobi, block size ", blocks_.size); }
  bool talks() const override { return false; }
  std::optional<int> passes() const override { return 1; }

  void solve(const T* r, T* z, Gate gate) const override {
    const Space& space = this->team().space;
    const Index rows = blocks_.rows;
    const Timed timed(space,
                      {"PCApply", rows * (blocks_.size + 2) * Index{sizeof(T)}, 2 * rows * blocks_.size});
    run_plain(space, ElementsBy<1>{rows}, MultiplyBlocks<T>{blocks_, r, z, gate});
  }

 private:
  void build() override { invert_diagonal_blocks(this->matrix(), blocks_); }
  bool build_transpose() override { return true; }

  void solve_transposed(const T* r, T* z, Gate gate) const override {
    this->team().run(Tabulate<ByTransposedBlocks<T>, T>{{blocks_, r}, z, gate});
  }

  Buffer<T> values_;
  DiagonalBlocks<T> blocks_{};
};

template <class T, class Space>
BuiltInPointer<T, Space> make_block_jacobi(const AnyMatrix<T, Space>& a, Index block_size) {
  return build_preconditioner<BlockJacobiModel<T, Space>>(a, block_size);
}

struct BlockJacobiRow : WithoutFlags {
  static constexpr PreconditionerKind kind{"pbjacobi", "the blocks on the diagonal, of -mat_block_size rows",
                                           Reads::entries, "pbjacobi"};
  static auto make(Settings /*none*/, const auto& input) {
    return make_block_jacobi(input.matrix, input.block_size);
  }
};

}  // namespace detail

/// Point-block Jacobi: M is the square blocks on A's diagonal, for systems with several unknowns a cell,
/// numbered cell by cell. It borrows A.
template <Scalar T = double, ExecutionSpace Space = Host>
class BlockJacobi : public detail::PublicPreconditioner<BlockJacobi<T, Space>, T, Space> {
 public:
  /// The size is from 1 to 32, and divides every rank's rows. A singular block is an error, on all ranks.
  template <detail::FusableMatrix A>
    requires std::same_as<detail::ValueOf<A>, T> && std::same_as<detail::SpaceOf<A>, Space>
  BlockJacobi(const A& a, Index block_size)
      : BlockJacobi::PublicPreconditioner(
            detail::make_block_jacobi(detail::AnyMatrix<T, Space>(a), block_size)) {}

  template <detail::FusableMatrix A>
  BlockJacobi(const A&& temporary, Index block_size) = delete;
};

template <detail::FusableMatrix A>
BlockJacobi(const A&, Index) -> BlockJacobi<detail::ValueOf<A>, detail::SpaceOf<A>>;

}  // namespace conjure
