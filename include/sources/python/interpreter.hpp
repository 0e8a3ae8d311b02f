// How a solve that runs without the GIL still prints through Python, and hears Ctrl-C.
#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <chrono>
#include <ostream>
#include <streambuf>

#include "conjure/core/types.hpp"

namespace conjure::detail::python {

namespace nb = nanobind;

/// Its scope runs without the GIL. An interpreter that is ending unwinds a thread that asks for it back,
/// which no destructor survives, so such a thread waits for the end of the process.
class WithoutGil : Immovable {
 public:
  ~WithoutGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      for (;;) pause();
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

/// Writes to `sys.stdout`, which in a notebook is not the process's. What that raises goes to the writer.
class PythonOutput : private std::streambuf, public std::ostream {  // NOLINT(misc-multiple-inheritance)
 public:
  PythonOutput() : std::ostream(this) { exceptions(badbit); }

  /// For good.
  void mute() { muted_ = true; }

 private:
  using Traits = std::streambuf::traits_type;

  std::streamsize xsputn(const char* letters, std::streamsize count) override {
    if (muted_) return count;
    const nb::gil_scoped_acquire held;
    nb::print(nb::str(letters, static_cast<std::size_t>(count)), nb::str(""));
    return count;
  }

  Traits::int_type overflow(Traits::int_type letter) override {
    const char character = Traits::to_char_type(letter);
    if (letter != Traits::eof()) xsputn(&character, 1);
    return Traits::not_eof(letter);
  }

  bool muted_ = false;
};

/// A monitor for any method. It runs Python's signal handlers, and throws what they raise.
class SignalCheck {
 public:
  /// With the GIL. Only the main thread runs handlers, and any other would abort the process if it asked for
  /// the GIL while the interpreter ends.
  SignalCheck() {
    const nb::module_ threading = nb::module_::import_("threading");
    if (threading.attr("get_ident")().equal(threading.attr("main_thread")().attr("ident")))
      next_ = Steady::now() + interval;
  }

  template <class... Progress>
  void operator()(const Progress&... /*progress*/) {
    if (Steady::now() < next_) return;
    const nb::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    next_ = Steady::now() + interval;
  }

 private:
  using Steady = std::chrono::steady_clock;
  /// A busy thread keeps the GIL for 5 ms, so asking more often would slow the solve.
  static constexpr std::chrono::milliseconds interval{100};

  Steady::time_point next_ = Steady::time_point::max();
};

}  // namespace conjure::detail::python
