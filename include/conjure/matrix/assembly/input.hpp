// A matrix as the caller gives it to a Solver.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "conjure/comm/partition.hpp"
#include "conjure/matrix/assembly.hpp"

namespace conjure::detail {

struct AnyOperand;

/// One rank's arrays, on the host or in the space. Nothing about them has been checked, and none is kept.
template <class T>
struct MatrixInput {
  enum class Form : std::uint8_t {
    triplets,
    csr,
    assembly,  // these two are in the space of one process, and `sorted` gives their rows
    matrix,
  };

  Form form = Form::triplets;
  Index rows = 0;  // that this rank owns
  Index columns = 0;
  Indices row_array{};  // the row of each triplet, or the offsets
  Indices column_indices{};
  View<const T> values{};
  int base = 0;
  std::function<Assembled<T>()> sorted{};
  bool shared_evenly = false;    // `rows` is the global number, which the ranks share
  bool only_multiplied = false;  // and so of any shape
  RowNames callers_rows{};
  std::vector<Index> shares{};        // the rows of each rank that was gathered
  const AnyOperand* model = nullptr;  // whose pattern stands in for the index arrays

  static MatrixInput of(Index rows, Indices row_indices, Indices column_indices, View<const T> values,
                        int base) {
    return {Form::triplets, rows, rows, row_indices, column_indices, values, base};
  }

  static MatrixInput of(const Coo<T>& coo) {
    return {
        Form::triplets, coo.rows, coo.columns, coo.row_indices, coo.column_indices, coo.values, 0, {}, true};
  }

  static MatrixInput of(const CsrArrays<T>& csr) {
    return {Form::csr, csr.rows, csr.columns, csr.offsets, csr.column_indices, csr.values, csr.base};
  }

  static MatrixInput of(Form form, std::function<Assembled<T>()> sorted) {
    return {.form = form, .sorted = std::move(sorted)};
  }

  bool is_csr() const { return form == Form::csr; }
  CsrArrays<T> csr() const { return {rows, columns, row_array, column_indices, values, base}; }
};

/// On one rank alone.
template <class T, class Space>
CONJURE_COLD Assembled<T> assemble(const Space& space, const MatrixInput<T>& given) {
  if (given.sorted) return given.sorted();
  if (given.is_csr()) return assemble(space, given.csr());
  Assembler<T, Space> assembler(space, given.rows, given.columns);
  {
    const Timed timed(space, {"MatSetValues"});
    assembler.add(given.row_array, given.column_indices, given.values, given.base);
  }
  return assembler.finish();
}

}  // namespace conjure::detail
