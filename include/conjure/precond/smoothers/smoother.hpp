// What a multigrid cycle asks of a level's smoother. It is the same before and after the coarse correction,
// and symmetric if the matrix is.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "conjure/comm/collective/team.hpp"
#include "conjure/matrix/csr_data.hpp"
#include "conjure/matrix/operators/block_relax.hpp"

namespace conjure::detail {

struct SmootherPlan {
  int degree;    // of a polynomial
  double range;  // which aims at the eigenvalues from the largest down to this fraction of it
  int sweeps;    // of any other smoother
};

/// A level's matrix, while it is set up or gets new values.
template <class T, class Space>
struct SmootherInput {
  const Team<Space>& team;
  const Relaxation<T>& relax;
  Buffer<T> inverse;          // of the diagonal; unknowns with a 0 there take no part
  double largest_eigenvalue;  // of D⁻¹A
  // For a smoother that solves nodes.
  const CsrData<T>* sorted_rows = nullptr;
  Index block_size = 1;
  std::function<CsrData<T>()> node_pattern{};
};

template <class T, class Space>
struct Smoother : Immovable {
  virtual ~Smoother() = default;
  /// Takes new values in the same pattern.
  virtual void update(const SmootherInput<T, Space>& input) = 0;
  /// It may overwrite `other`, like the next. The width is 1 unless it `takes_blocks`.
  virtual void smooth_from_zero(const T* b, T* x, T* other, Gate gate, int width) const = 0;
  /// The result is in `other` if it `swaps`, or in the output if it is given one that it takes.
  virtual void smooth(const T* b, T* x, T* other, Gate gate, int width, ScaledOutput output) const = 0;
  virtual bool swaps() const { return false; }
  virtual bool takes_output() const { return false; }
  virtual bool takes_blocks() const { return false; }
  /// Its exact transpose, from the level's transposed matrix.
  virtual std::unique_ptr<Smoother> transposed(const Relaxation<T>& /*relax*/) const {
    fail("the smoother ", description(), " has no transpose");
  }
  /// For the profile: those with the level's matrix in `smooth`. From zero there is one fewer.
  virtual Index products() const = 0;
  /// What either does beside those.
  virtual Operation other_work() const { return {""}; }
  virtual std::string description() const = 0;
};

/// A row of smoothers/table.hpp has one, and `make(input, plan)`.
struct SmootherKind {
  const char* name;
  bool solves_nodes = false;  // exactly, from the sorted rows
};

}  // namespace conjure::detail
