// SciPy's SuperLU behind the direct solver's seam, so that the package needs no other library. It is also the
// quicker one where the factors stay very sparse.
#pragma once

#include "interpreter.hpp"

#include <nanobind/ndarray.h>

#include "conjure/matrix/direct/mumps.hpp"

namespace conjure::detail::python {

class SuperLu final : public DirectFactors {
 public:
  SuperLu() = default;

  ~SuperLu() override {
    const nb::gil_scoped_acquire held;
    factors_.reset();
  }

  bool factorise(const HostCsr& a) override {
    const nb::gil_scoped_acquire held;
    factors_.reset();
    try {
      factors_ = nb::module_::import_("conjure._superlu")
                     .attr("factorise")(lent(a.value), lent(a.column), lent(a.start));
    } catch (const nb::python_error& error) {
      if (error.matches(PyExc_MemoryError)) throw std::bad_alloc();
      throw;
    }
    return !factors_.is_none();
  }

  void solve(HostVector& in_place, bool transposed) override {
    const nb::gil_scoped_acquire held;
    const auto x = nb::cast<Array<double>>(factors_.attr("solve")(lent(in_place), transposed ? "T" : "N"));
    std::copy_n(x.data(), in_place.size(), in_place.begin());
  }

  static constexpr DirectLibrary library{.name = "SuperLU",
                                         .uses_symmetry = false,
                                         .row_seconds = 0.4e-6,
                                         .entry_seconds = 25e-9,
                                         .flop_seconds = 1 / 8e9,
                                         .entry_bytes = 20,
                                         .is_available = [] { return true; },
                                         .make = [](bool /*symmetric*/) -> std::unique_ptr<DirectFactors> {
                                           return std::make_unique<SuperLu>();
                                         }};

 private:
  template <class T>
  using Array = nb::ndarray<nb::numpy, const T, nb::ndim<1>, nb::c_contig>;

  template <class T>
  static nb::object lent(const HostArray<T>& array) {
    return Array<T>(array.data(), {array.size()}).cast(nb::rv_policy::reference);
  }

  nb::object factors_;
};

}  // namespace conjure::detail::python
