// What the outer loop asks of an iterative method.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "conjure/solver/krylov/driver.hpp"
#include "conjure/solver/system/system.hpp"

namespace conjure::detail {

inline constexpr double usual_divtol = 1e4;

/// What a method needs to start from the residual in its workspace.
template <class T>
struct Restart : Progress {
  T* x;
  double rz;
  const T* b;
  double start;  // the first residual, relative to b
  double size;   // and its 2-norm, as it is stored
  Listener listener;
  int breakdowns = 0;  // of this solve's restarts so far
  Company company{};
};

/// What a method needs of its system before it can go on.
template <class T>
struct Request {
  enum class For : std::uint8_t { nothing, product, preconditioner };
  For work = For::nothing;
  const T* in = nullptr;
  T* out = nullptr;
  Gate gate = nullptr;
};

/// The power of two that brings a size near 1, for a step to scale by.
CONJURE_HD double inverse_power_of_two(double size) {
  const auto power = reinterpret<double>(bits(size) & std::uint64_t{0x7ff} << 52U);
  return power > 0 ? 1 / power : 1;
}

inline const char* side_name(Side side) { return side == Side::left ? "left" : "right"; }

/// A method that preconditions on one side sees one residual.
CONJURE_COLD inline void check_side(const char* method, Side side, Norm norm) {
  if (norm == Norm::natural) fail(method, " cannot test the natural norm, which is for cg");
  if (side == Side::left && norm != Norm::preconditioned)
    fail(method, " with the preconditioner on the left can only test the preconditioned norm");
  if (side == Side::right && !is_plain(norm))
    fail(method,
         " with the preconditioner on the right can only test the unpreconditioned norm, or the 1-norm");
}

/// Its constructor takes the system, and allocates its vectors.
template <class T>
class Method : Immovable {
 public:
  virtual ~Method() = default;

  virtual const char* name() const = 0;
  virtual bool needs_symmetry() const = 0;
  /// Otherwise one that needs symmetry gets z = M⁻¹r in its workspace, and r·z.
  virtual bool finds_first_z() const { return false; }
  virtual std::string description() const = 0;
  /// Throws if it cannot test this norm.
  virtual void check(Norm /*norm*/) const {}
  /// What shapes its sums and messages.
  virtual Terms terms() const { return Terms().add("the method", name()); }
  virtual double default_divtol() const { return usual_divtol; }
  /// The cause of a failure that is the method's own, or nothing for the usual words.
  virtual std::string explain(Reason /*reason*/) const { return {}; }

  /// Chooses how to fuse and drive, again after the system has changed.
  virtual void plan() = 0;
  /// Enqueues the kernels that `run` needs outside a graph or a persistent kernel, so that they get loaded.
  virtual void rehearse() const {}
  virtual Workspace<T> workspace() const = 0;
  /// Improves x until the method's own residual says stop. To ask for a restart, it ends as
  /// `diverged_its` before the limit.
  virtual Progress run(const Restart<T>& restart) = 0;

  /// The vectors that it needs to run side by side with others, or 0 if it cannot.
  virtual Index vectors_in_company() const { return 0; }
  /// Before `plan`, for one that will.
  virtual void keep_company() {}
  /// An iteration in stages, from 0. Each enqueues the method's own passes up to a request, and the last asks
  /// for nothing.
  virtual Request<T> advance(int /*stage*/) const { return {}; }

  std::string summary() const { return text(name(), ", ", description()); }
};

template <class T, class Space>
using MakeMethod = std::function<std::unique_ptr<Method<T>>(const System<T, Space>&)>;

}  // namespace conjure::detail
