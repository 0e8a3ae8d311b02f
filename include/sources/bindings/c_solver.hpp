// What is behind a C handle: an engine, and the checks that raw pointers need.
#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "conjure/core/support/host_memory.hpp"
#include "conjure/profile/reports/json.hpp"
#include "conjure/runtime/solver.hpp"

namespace conjure::detail {

class CSolver {
 public:
  using Input = MatrixInput<double>;

  /// `has_place` says whether this rank's caller has given a place for the handle.
  template <class Comm>
  CSolver(const Comm& comm, bool has_place, const char* flags) : comm_(comm) {
    const Options options(std::string(flags == nullptr ? "" : flags));
    check_together([&] {
      if (!has_place) fail("the place for the handle is a null pointer");
    });
    engine_ = choose_engine<double, AnySpace::gpu_type>(comm, options).engine;
    check_together([&] { refuse_unused(options); });
  }

  Engine<double>& engine() const { return *engine_; }

  /// A second matrix has the rows of the first.
  void assemble(MatrixRole role, Input a) {
    check_together([&] {
      if (role != MatrixRole::system) a.rows = a.columns = rows();
      if (a.rows < 0 || a.rows == std::numeric_limits<Index>::max()) fail("rows cannot be ", a.rows);
      if (a.values.size() < 0) fail("entries cannot be ", a.values.size());
      check_array(a.row_array.data(), a.row_array.size(), a.is_csr() ? "offsets" : "row_indices");
      check_array(a.column_indices.data(), a.column_indices.size(), "column_indices");
      check_array(a.values.data(), a.values.size(), "values");
    });
    engine_->assemble(role, a);
    if (role == MatrixRole::system) entries_ = a.values.size();
  }

  void assemble_like(const CSolver* other, const double* values) {
    check_together([&] {
      if (other == nullptr || !other->entries_)
        fail("the other solver has no matrix yet: assemble one first");
      check_array(values, *other->entries_, "values");
    });
    engine_->assemble_like(*other->engine_, {values, *other->entries_});
    entries_ = other->entries_;
  }

  void update_values(const double* values) {
    const Index size = entries_.value_or(0);
    update_values(1, &values, &size);
  }

  void update_values(int count, const double* const* parts, const Index* sizes) {
    std::optional<ValueParts<double>> values;
    check_together([&] {
      require_matrix();
      if (count < 0) fail("count cannot be ", count);
      check_on_host(static_cast<const void*>(parts), count, "parts");
      check_on_host(sizes, count, "sizes");
      std::vector<View<const double>> each;
      for (int k = 0; k < count; ++k) {
        check_array(parts[k], sizes[k], "values");
        each.emplace_back(parts[k], sizes[k]);
      }
      values.emplace(each);
    });
    engine_->update_values(MatrixRole::system, *values);
  }

  void set_tolerances(double rtol, double atol, double residual_scale, Index least, Index most) {
    Settings settings = engine_->settings();
    settings.rtol = rtol;
    settings.atol = atol;
    settings.residual_scale = residual_scale;
    settings.min_iterations = least;
    settings.max_iterations = most;
    check_together([&] { check_settings(settings); });
    engine_->settings() = settings;
  }

  Result solve(const double* b, double* x, bool transpose) {
    check_together([&] {
      check_array(b, rows(), "b");
      check_array(x, rows(), "x");
    });
    Settings settings = engine_->settings();
    settings.transpose = transpose;
    return engine_->solve({b, rows()}, {x, rows()}, settings);
  }

  std::vector<Result> solve_block(int count, const double* b, double* x) {
    check_together([&] {
      if (count < 1) fail("count cannot be ", count);
      check_array(b, count * rows(), "b");
      check_array(x, count * rows(), "x");
    });
    return engine_->solve_block({b, count * rows()}, {x, count * rows()}, count, engine_->settings());
  }

  /// `count` vectors that lie one after the other.
  std::vector<View<const double>> views(int count, const double* vectors) const {
    check_together([&] {
      if (count < 0) fail("count cannot be ", count);
      check_array(vectors, count * rows(), "vectors");
    });
    std::vector<View<const double>> each(static_cast<std::size_t>(count));
    for (Index k = 0; View<const double> & view : each) view = {vectors + k++ * rows(), rows()};
    return each;
  }

  void set_coordinates(int dimension, const double* coordinates) {
    check_together([&] {
      check_dimension(dimension);
      check_on_host(coordinates, rows(), "coordinates");
    });
    engine_->set_coordinates({coordinates, rows()}, dimension, std::nullopt);
  }

  void set_points(int dimension, const double* points, const int* components) {
    check_together([&] {
      check_dimension(dimension);
      check_on_host(points, rows(), "points");
      check_on_host(components, rows(), "components");
    });
    engine_->set_coordinates({points, dimension * rows()}, dimension, Indices(components, rows()));
  }

  void set_fields(const int* fields) {
    check_together([&] { check_on_host(fields, rows(), "fields"); });
    engine_->set_fields({fields, rows()});
  }

  /// The size of its coordinates counts vertices.
  void set_gradient(GradientInput<double> given) {
    const Index vertices = given.coordinates.size();
    check_together([&] {
      check_dimension(given.dimension);
      if (vertices < 0 || vertices > max_local_size) fail("vertices cannot be ", vertices);
      if (given.values.size() < 0) fail("entries cannot be ", given.values.size());
    });
    given.coordinates = {given.coordinates.data(), given.dimension * vertices};
    engine_->set_gradient(given);
  }

  EigenResult eigenpairs(EigenSettings settings, int which, double* vectors, double* eigenvalues,
                         double* residuals) {
    check_together([&] {
      if (which != 0 && which != 1) fail("which must be CONJURE_SMALLEST or CONJURE_LARGEST, not ", which);
      check_eigenpair_count(settings.count);
      check_array(vectors, settings.count * rows(), "vectors");
      check_on_host(eigenvalues, settings.count, "eigenvalues");
      if (residuals != nullptr) check_on_host(residuals, settings.count, "residuals");
    });
    settings.which = which == 0 ? Which::smallest : Which::largest;
    EigenResult found =
        find_eigenpairs<AnySpace>(*engine_, View<double>(vectors, settings.count * rows()), settings);
    std::copy(found.eigenvalues.begin(), found.eigenvalues.end(), eigenvalues);
    if (residuals != nullptr) std::copy(found.residuals.begin(), found.residuals.end(), residuals);
    return found;
  }

  void profile(int form, const char** place) {
    check_together([&] {
      if (form != 0 && form != 1) fail("form must be CONJURE_TEXT or CONJURE_JSON, not ", form);
      if (place == nullptr) fail("the place for the profile is a null pointer");
    });
    const Profile profile = engine_->profile();
    profile_ = form == 0 ? profile_text(profile, static_cast<std::size_t>(engine_->summary().solver_ranks))
                         : text('{', json_members(profile), '}');
    *place = profile_.c_str();
  }

 private:
  /// Runs checks of one rank's arguments. If they fail on any rank, all throw an error that names it.
  void check_together(const std::function<void()>& checks) const {
    comm_.agree([&] {
      const std::string error = attempt(checks);
      if (!error.empty()) fail(comm_.size() > 1 ? text("rank ", comm_.rank(), ": ") : "", error);
    });
  }

  /// A Solver passes over flags that it does not know, but a string of options holds no others.
  static void refuse_unused(const Options& options) {
    const std::vector<Options::Unused> unused = options.unused();
    if (unused.empty()) return;
    const Options::Unused& flag = unused.front();
    if (flag.name.empty()) fail("'", flag.value, "' in the options belongs to no flag");
    fail("this solver has no flag ", flag.name,
         flag.nearest.empty() ? "" : text("; did you mean ", flag.nearest, "?"));
  }

  void require_matrix() const {
    if (!entries_) fail("the solver has no matrix yet: assemble one first");
  }

  Index rows() const {
    require_matrix();
    return engine_->summary().rows;
  }

  static void check_on_host(const void* array, Index size, const char* name, const char* advice = "") {
    if (size > 0 && array == nullptr) fail(name, " is a null pointer");
    if (size > 0 && !is_host_memory(array)) fail(name, " is not in host memory", advice);
  }

  void check_array(const void* array, Index size, const char* name) const {
    if (array != nullptr && engine_->summary().on_gpu) return;
    check_on_host(array, size, name, ", and this solver runs on the host; arrays on a GPU need -space cuda");
  }

  AnyComm comm_;
  std::unique_ptr<Engine<double>> engine_;
  std::optional<Index> entries_;  // of this rank, once there is a matrix
  std::string profile_;
};

}  // namespace conjure::detail
