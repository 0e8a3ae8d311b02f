// What conjure::compiled holds without MPI. With `extern` for PREFIX, each list keeps a program from
// compiling those templates; with nothing, it compiles them, in the sources beside this file.
//
// Leaving a template out is safe: a program then compiles it itself. Each is a function that is not inline,
// or a class whose larger members are defined below it, since compilers still expand what is inline.
#pragma once

#include "conjure/io/reading/shared_files.hpp"
#include "conjure/runtime/any_space.hpp"
#include "conjure/runtime/engine/make_engine.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types

#define CONJURE_FILE_INSTANCES(PREFIX, T)                                                                  \
  PREFIX template Coo<T> read_matrix<T>(const std::filesystem::path&);                                     \
  PREFIX template std::vector<T> read_vector<T>(const std::filesystem::path&);                             \
  PREFIX template void detail::write_file(const std::filesystem::path&, const Coo<T>&, FileFormat);        \
  PREFIX template void detail::write_file(const std::filesystem::path&, const View<const T>&, FileFormat); \
  PREFIX template Coo<T> detail::read_local_rows<T>(const detail::AnyComm&, const std::filesystem::path&,  \
                                                    detail::RanksFiles);                                   \
  PREFIX template std::vector<T> detail::read_local_elements<T>(                                           \
      const detail::AnyComm&, const std::filesystem::path&, Index, detail::RanksFiles);                    \
  PREFIX template void detail::write_columns(const detail::AnyComm&, const std::filesystem::path&,         \
                                             View<const T>, Index);

/// PARTS is `StoredParts` or `DistributedParts`, and the rest is a storage.
#define CONJURE_PARTS_INSTANCES(PREFIX, T, SPACE, PARTS, ...)                                        \
  PREFIX template struct PARTS<T, SPACE, __VA_ARGS__>;                                               \
  PREFIX template std::shared_ptr<const Entries<T>> entries_of(const PARTS<T, SPACE, __VA_ARGS__>&); \
  PREFIX template std::shared_ptr<const CgProducts<T>> cg_products_of(const PARTS<T, SPACE, __VA_ARGS__>&);

#define CONJURE_MATRIX_INSTANCES(PREFIX, T, SPACE, PARTS)         \
  CONJURE_PARTS_INSTANCES(PREFIX, T, SPACE, PARTS, CsrStorage<T>) \
  CONJURE_PARTS_INSTANCES(PREFIX, T, SPACE, PARTS, DiaStorage<T>) \
  CONJURE_PARTS_INSTANCES(PREFIX, T, SPACE, PARTS, EllStorage<T, SPACE::lanes>)

// A file that knows only the name `Cuda` can call the next two.

#define CONJURE_EIGEN_INSTANCE(PREFIX, T, SPACE)                                         \
  PREFIX template EigenResult run_eigensolver<T, SPACE>(const AnyEigenProblem&, View<T>, \
                                                        const EigenSettings&);

#define CONJURE_CHOICE_INSTANCE(PREFIX, T, GPU, COMM) \
  PREFIX template ChosenEngine<T> choose_engine<T, GPU>(const COMM&, const Options&);

#define CONJURE_ENGINE_INSTANCE(PREFIX, T, SPACE, COMM)                                                      \
  PREFIX template std::unique_ptr<Engine<T>> make_engine<T, SPACE>(const COMM&, const std::optional<SPACE>&, \
                                                                   const Options&);

#define CONJURE_SOLVER_INSTANCES(PREFIX, T, SPACE)                                                           \
  CONJURE_ENGINE_INSTANCE(PREFIX, T, SPACE, Self)                                                            \
  CONJURE_EIGEN_INSTANCE(PREFIX, T, SPACE)                                                                   \
  CONJURE_MATRIX_INSTANCES(PREFIX, T, SPACE, StoredParts)                                                    \
  PREFIX template std::unique_ptr<Engine<T>> make_local_engine(const SPACE&, const Choices&,                 \
                                                               const MatrixBuilder<T, SPACE>&);              \
  PREFIX template Operand<T, SPACE> store_matrix(const SPACE&, const MatrixInput<T>&, const FormatOptions&); \
  PREFIX template class Assembler<T, SPACE>;                                                                 \
  PREFIX template CsrData<T> adopt(const SPACE&, const CsrArrays<T>&);                                       \
  PREFIX template Assembled<T> in_order(const SPACE&, Assembled<T>);                                         \
  PREFIX template class SystemOwner<T, SPACE>;                                                               \
  PREFIX template class LinearSolver<T, SPACE>;                                                              \
  PREFIX template class DirectModel<T, SPACE>;                                                               \
  PREFIX template BuiltInPointer<T, SPACE> make_matched(                                                     \
      const AnyMatrix<T, SPACE>&, const StoreMatrix<T, SPACE>&, const MakeInner<T, SPACE>&);                 \
  PREFIX template BuiltInPointer<T, SPACE> make_by_nodes(PreconditionerInput<T, SPACE>,                      \
                                                         const MakeMultigrid<T, SPACE>&);                    \
  PREFIX template BuiltInPointer<T, SPACE> make_fieldsplit(const PreconditionerInput<T, SPACE>&, SchurKind,  \
                                                           const MakeFirst<T, SPACE>&);                      \
  PREFIX template BuiltInPointer<T, SPACE> make_cpr(const PreconditionerInput<T, SPACE>&,                    \
                                                    std::optional<Index>);                                   \
  PREFIX template BuiltInPointer<T, SPACE> make_ams(const PreconditionerInput<T, SPACE>&,                    \
                                                    const AmgRow::Settings&);                                \
  PREFIX template class EigenSolver<T, SPACE>;                                                               \
  PREFIX template std::unique_ptr<Method<T>> make_cg(const System<T, SPACE>&,                                \
                                                     const std::shared_ptr<const CgProducts<T>>&);           \
  PREFIX template std::unique_ptr<Method<T>> make_pipe_cg(const System<T, SPACE>&);                          \
  PREFIX template std::unique_ptr<Method<T>> make_gmres(const System<T, SPACE>&, const GmresOptions&);       \
  PREFIX template std::unique_ptr<Method<T>> make_bicgstab(const System<T, SPACE>&, const BiCgStabOptions&); \
  PREFIX template BuiltInPointer<T, SPACE> make_jacobi(const AnyMatrix<T, SPACE>&);                          \
  PREFIX template BuiltInPointer<T, SPACE> make_block_jacobi(const AnyMatrix<T, SPACE>&, Index);             \
  PREFIX template std::unique_ptr<Method<T>> make_minres(const System<T, SPACE>&);                           \
  PREFIX template BuiltInPointer<T, SPACE> make_sweeps(const AnyMatrix<T, SPACE>&, SweepKind,                \
                                                       const SweepOptions&);                                 \
  PREFIX template BuiltInPointer<T, SPACE> make_chebyshev(const AnyMatrix<T, SPACE>&, int);                  \
  PREFIX template BuiltInPointer<T, SPACE> make_jacobi_sweeps(const AnyMatrix<T, SPACE>&, int, bool);        \
  PREFIX template BuiltInPointer<T, SPACE> make_amg(const AnyMatrix<T, SPACE>&, AmgSettings,                 \
                                                    const std::vector<View<const T>>&,                       \
                                                    std::optional<MethodFacts>);
// NOLINTEND(bugprone-macro-parentheses)

#ifdef CONJURE_COMPILED

namespace conjure {

CONJURE_FILE_INSTANCES(extern, double)
CONJURE_FILE_INSTANCES(extern, float)

}  // namespace conjure

namespace conjure::detail {

CONJURE_SOLVER_INSTANCES(extern, double, Host)
CONJURE_SOLVER_INSTANCES(extern, float, Host)
CONJURE_CHOICE_INSTANCE(extern, double, Host, Self)
CONJURE_CHOICE_INSTANCE(extern, float, Host, Self)

#ifdef CONJURE_COMPILED_CUDA
CONJURE_EIGEN_INSTANCE(extern, double, Cuda)
CONJURE_EIGEN_INSTANCE(extern, float, Cuda)
CONJURE_CHOICE_INSTANCE(extern, double, Cuda, Self)
CONJURE_CHOICE_INSTANCE(extern, float, Cuda, Self)
extern template void start_gpu<Cuda>(bool);
#endif

}  // namespace conjure::detail

#endif
