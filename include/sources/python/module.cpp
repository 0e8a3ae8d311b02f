// conjure._core: an engine for Python. The package gives it flat arrays of the right types, with the stream
// that they are ordered on, and makes one call at a time. _core.pyi declares what is here.
#include "superlu.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <variant>

#include "conjure/profile/reports/json.hpp"
#include "conjure/runtime/solver.hpp"

namespace conjure::detail::python {
namespace {

using Input = nb::ndarray<nb::ro, nb::ndim<1>, nb::c_contig>;
using Output = nb::ndarray<nb::ndim<1>, nb::c_contig>;
using Stream = std::uintptr_t;  // a cudaStream_t; 0 is the default one

nb::dict fields_of(const Result& result) {
  nb::dict fields;
  fields["converged"] = result.converged;
  fields["reason"] = to_string(result.reason);
  fields["iterations"] = result.iterations;
  fields["residual_norm"] = result.residual_norm;
  fields["relative_residual"] = result.relative_residual;
  fields["message"] = result.message;
  fields["history"] = result.history;
  fields["inconsistency"] = result.inconsistency;
  fields["initial_residual_norm"] = result.initial_residual_norm;
  return fields;
}

nb::dict fields_of(const EigenResult& result) {
  nb::dict fields;
  fields["converged"] = result.converged;
  fields["reason"] = to_string(result.reason);
  fields["iterations"] = result.iterations;
  fields["eigenvalues"] = result.eigenvalues;
  fields["residuals"] = result.residuals;
  fields["message"] = result.message;
  return fields;
}

/// An operator or a preconditioner of the caller's.
template <class T>
struct PythonFunction {
  nb::handle function;

  void operator()(const T* in, T* out) const {
    const nb::gil_scoped_acquire held;
    function(reinterpret_cast<std::uintptr_t>(in), reinterpret_cast<std::uintptr_t>(out));
  }

  void apply(View<const T> r, View<T> z) const { (*this)(r.data(), z.data()); }
  void update() const {}
};

class PythonEngine : Immovable {
 public:
  /// `keywords` are the package's own, which a misspelt flag may be nearest to.
  PythonEngine(bool single, const std::map<std::string, std::string>& flags,
               const std::vector<std::string>& keywords) {
    for (const auto& [name, value] : flags) options_.set(name, value);
    for (const std::string& name : keywords) options_.text(name);
    const WithoutGil released;
    single ? make<float>() : make<double>();
  }

  /// A profile that printed itself would do so whenever the garbage is collected.
  ~PythonEngine() { output_.mute(); }

  /// Each flag that nothing has read, and the nearest that was looked for.
  std::map<std::string, std::string> unused() const {
    std::map<std::string, std::string> left;
    for (const Options::Unused& flag : options_.unused()) left[flag.name] = flag.nearest;
    return left;
  }

  /// For an engine that is soon dropped: what it frees serves its later arrays, and all goes back at its end.
  void keep_memory() {
    std::visit([&](const auto& engine) { arena_ = engine->site()->memory.open_arena(); }, engine_);
  }

  std::optional<double> given_rtol() const { return options_.real("-ksp_rtol"); }
  double atol() const { return options_.real("-ksp_atol").value_or(0); }
  bool on_gpu() const { return on_gpu_; }
  const std::string& obstacle() const { return obstacle_; }

  /// The role is a `MatrixRole`.
  void assemble(int role, bool csr, std::pair<Index, Index> shape, const Input& row_array,
                const Input& columns, const Input& values, Stream stream) {
    run(stream, [&]<class T>(Engine<T>& engine) {
      using Form = typename MatrixInput<T>::Form;
      check_square(shape.first, shape.second);
      engine.assemble(static_cast<MatrixRole>(role),
                      {csr ? Form::csr : Form::triplets, shape.first, shape.second, indices(row_array),
                       indices(columns), view<const T>(values)});
    });
  }

  /// The package keeps the function, like the next, and it gets the addresses of both vectors.
  void set_product(Index rows, nb::handle function) {
    run(0, [&]<class T>(Engine<T>& engine) { engine.set_product(rows, PythonFunction<T>{function}); });
  }

  void set_preconditioner(nb::handle function) {
    run(0, [&]<class T>(Engine<T>& engine) {
      engine.set_preconditioner(AnyPreconditioner<T>::of(PythonFunction<T>{function}));
    });
  }

  /// The offsets, columns and values of the matrix.
  nb::tuple rows() {
    HostCsr a;
    run(0, [&](auto& engine) { a = engine.rows_on_host(); });
    const auto copied = []<class T>(const HostArray<T>& array) {
      return nb::ndarray<nb::numpy, const T, nb::ndim<1>>(array.data(), {array.size()})
          .cast(nb::rv_policy::copy);
    };
    return nb::make_tuple(copied(a.start), copied(a.column), copied(a.value));
  }

  void update_values(const Input& values, Stream stream) {
    run(stream,
        [&]<class T>(Engine<T>& engine) { engine.update_values(MatrixRole::system, view<const T>(values)); });
  }

  /// `count` vectors that lie one after the other.
  void set_null_space(bool near, const Input& vectors, Index count, Stream stream) {
    run(stream, [&]<class T>(Engine<T>& engine) {
      const View<const T> all = view<const T>(vectors);
      const Index rows = all.size() / count;
      std::vector<View<const T>> each(static_cast<std::size_t>(count));
      for (Index k = 0; View<const T> & one : each) one = {all.data() + k++ * rows, rows};
      near ? engine.set_near_null_space(each)
           : engine.set_null_space({options_.flag("-ksp_constant_null_space"), each});
    });
  }

  void set_fields(const Input& fields) {
    run(0, [&](auto& engine) { engine.set_fields(indices(fields)); });
  }

  void set_coordinates(const Input& on_host, int dimension, const std::optional<Input>& components) {
    run(0, [&]<class T>(Engine<T>& engine) {
      engine.set_coordinates(view<const T>(on_host), dimension,
                             components ? std::optional(indices(*components)) : std::nullopt);
    });
  }

  void set_gradient(const Input& rows, const Input& columns, const Input& values, const Input& coordinates,
                    int dimension) {
    run(0, [&]<class T>(Engine<T>& engine) {
      engine.set_gradient(
          {indices(rows), indices(columns), view<const T>(values), 0, view<const T>(coordinates), dimension});
    });
  }

  nb::list solve(const Input& b, const Output& x, Index count, bool has_guess, std::optional<double> rtol,
                 std::optional<double> atol, std::optional<Index> max_iterations, bool transpose,
                 const nb::object& callback, Stream stream) {
    std::vector<Result> results;
    const SignalCheck check;  // one for all right-hand sides, each of which may be quick
    run(stream, [&]<class T>(Engine<T>& engine) {
      engine.poll = check;
      Settings settings = engine.settings();
      if (rtol) settings.rtol = rtol;
      settings.atol = atol.value_or(settings.atol);
      settings.max_iterations = max_iterations.value_or(settings.max_iterations);
      settings.use_guess = settings.use_guess && has_guess;
      settings.history = true;
      settings.transpose = transpose;
      settings.monitor = [&](Index iteration, double norm) {
        engine.poll();
        if (callback.is_none() || iteration == 0) return;
        const nb::gil_scoped_acquire held;
        callback(norm);
      };
      results = engine.solve_block(view<const T>(b), view<T>(x), count, settings);
    });
    nb::list each;
    for (const Result& result : results) each.append(fields_of(result));
    return each;
  }

  nb::dict eigenpairs(const Output& vectors, Index count, bool largest, std::optional<double> target,
                      bool has_guess, std::optional<double> tolerance, std::optional<Index> max_iterations,
                      Stream stream) {
    EigenSettings settings{.count = count,
                           .which = largest ? Which::largest : Which::smallest,
                           .tolerance = tolerance,
                           .use_guess = has_guess,
                           .monitor = SignalCheck(),
                           .target = target};
    settings.max_iterations = max_iterations.value_or(settings.max_iterations);
    EigenResult result;
    run(stream, [&]<class T>(Engine<T>& engine) {
      result = find_eigenpairs<AnySpace>(engine, view<T>(vectors), settings);
    });
    return fields_of(result);
  }

  void set_up_preconditioner() {
    run(0, [&](auto& engine) {
      engine.set_up(Goal::preconditioning);
      if (options_.flag("-ksp_view")) output_ << engine.description(&engine.settings());
    });
  }

  void precondition(const Input& r, const Output& z, bool transpose, Stream stream) {
    run(stream, [&]<class T>(Engine<T>& engine) {
      const Index rows = engine.summary().rows;
      const View<const T> from = view<const T>(r);
      const View<T> to = view<T>(z);
      for (Index first = 0; first < from.size(); first += rows)
        engine.precondition({from.data() + first, rows}, {to.data() + first, rows}, transpose);
    });
  }

  std::string description() {
    std::string lines;
    run(0, [&](auto& engine) { lines = engine.description(&engine.settings()); });
    return lines;
  }

  /// As text and as JSON. Nothing without -log_view.
  std::optional<std::pair<std::string, std::string>> profile() {
    if (!options_.flag("-log_view")) return std::nullopt;
    Profile found;
    run(0, [&](auto& engine) { found = engine.profile(); });
    return std::pair(profile_text(found, 1), text('{', json_members(found), '}'));
  }

 private:
  template <class T>
  void make() {
    ChosenEngine<T> chosen = choose_engine<T, AnySpace::gpu_type>(Self(), options_);
    chosen.engine->set_output(output_);
    on_gpu_ = chosen.engine->summary().on_gpu;
    obstacle_ = chosen.obstacle;
    engine_ = std::move(chosen.engine);
  }

  /// Works on the stream without the GIL. The caller may destroy the stream and free the arrays afterwards,
  /// so the engine always leaves it, which waits for the work.
  template <class Work>
  void run(Stream stream, const Work& work) {
    if (is_busy_) fail("a solver cannot be used from its own callback, operator or M");
    output_.clear();
    const HeldTraps held;
    const WithoutGil released;
    is_busy_ = true;
    const std::unique_ptr<bool, void (*)(bool*)> until_the_end(&is_busy_, [](bool* busy) { *busy = false; });
    std::visit(
        [&](const auto& engine) {
          if (stream != 0)
            engine->set_stream(reinterpret_cast<void*>(stream));  // NOLINT(performance-no-int-to-ptr)
          try {
            work(*engine);
          } catch (...) {
            attempt([&] { engine->set_stream(nullptr); });
            throw;
          }
          engine->set_stream(nullptr);
        },
        engine_);
  }

  template <class T, class Array>
  static View<T> view(const Array& array) {
    if (array.dtype() != nb::dtype<std::remove_const_t<T>>()) fail("an array has the wrong type of element");
    return {static_cast<T*>(array.data()), static_cast<Index>(array.size())};
  }

  static Indices indices(const Input& array) {
    return array.itemsize() == 4 ? Indices(view<const std::int32_t>(array))
                                 : Indices(view<const std::int64_t>(array));
  }

  Options options_;
  PythonOutput output_;
  std::shared_ptr<void> arena_;
  std::variant<std::unique_ptr<Engine<double>>, std::unique_ptr<Engine<float>>> engine_;
  bool on_gpu_ = false;
  bool is_busy_ = false;
  std::string obstacle_;
};

void define(nb::module_& module) {
  nb::set_leak_warnings(false);  // a solver may well live until the interpreter ends
  direct_libraries().push_back(SuperLu::library);
  module.attr("version") = CONJURE_VERSION;
  const nb::exception<Error> error(module, "Error", PyExc_ValueError);
  error.attr("__module__") = "conjure";
  error.attr("__doc__") = "Bad input, too little memory or a failure of CUDA. The message names the cause.";
  module.def("check_eigenpair_count", &check_eigenpair_count);

  // A converted array would be a copy, and take the answer with it.
  const auto array = nb::arg().noconvert();
  const auto any = nb::arg();
  const auto optional = nb::arg().none();
  nb::class_<PythonEngine>(module, "Engine")
      .def(nb::init<bool, const std::map<std::string, std::string>&, const std::vector<std::string>&>())
      .def_prop_ro("rtol", &PythonEngine::given_rtol)
      .def_prop_ro("atol", &PythonEngine::atol)
      .def_prop_ro("on_gpu", &PythonEngine::on_gpu)
      .def_prop_ro("obstacle", &PythonEngine::obstacle)
      .def("keep_memory", &PythonEngine::keep_memory)
      .def("unused", &PythonEngine::unused)
      .def("assemble", &PythonEngine::assemble)
      .def("set_product", &PythonEngine::set_product)
      .def("set_preconditioner", &PythonEngine::set_preconditioner)
      .def("rows", &PythonEngine::rows)
      .def("update_values", &PythonEngine::update_values)
      .def("set_null_space", &PythonEngine::set_null_space)
      .def("set_fields", &PythonEngine::set_fields)
      .def("set_coordinates", &PythonEngine::set_coordinates, any, any, optional)
      .def("set_gradient", &PythonEngine::set_gradient)
      .def("solve", &PythonEngine::solve, any, array, any, any, optional, optional, optional, any, optional,
           any)
      .def("eigenpairs", &PythonEngine::eigenpairs, array, any, any, optional, any, optional, optional, any)
      .def("set_up_preconditioner", &PythonEngine::set_up_preconditioner)
      .def("precondition", &PythonEngine::precondition, any, array, any, any)
      .def("description", &PythonEngine::description)
      .def("profile", &PythonEngine::profile);
}

}  // namespace
}  // namespace conjure::detail::python

NB_MODULE(_core, module) { conjure::detail::python::define(module); }
