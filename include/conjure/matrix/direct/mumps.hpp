// MUMPS's sequential build, where its header is installed. It is loaded and not linked, because it brings a
// pretence of MPI, and has the names of the parallel build that PETSc loads.
#pragma once

#include "conjure/matrix/direct/library.hpp"

#if __has_include(<dmumps_c.h>)
#include <dmumps_c.h>

#include <mutex>
#include <numeric>
#include <string_view>

#include "conjure/core/error.hpp"
#include "conjure/core/support/shared_library.hpp"

namespace conjure::detail {

class Mumps final : public DirectFactors {
 public:
  /// Whether the library loads, and is the one that the header describes.
  CONJURE_COLD static bool is_available() {
    static const bool available = [] {
      if (entry() == nullptr) return false;
      struct {
        DMUMPS_STRUC_C data;
        char beyond[sizeof(DMUMPS_STRUC_C)];  // which another version may write
      } trial{};
      begin(trial.data, false);
      const bool fits = std::string_view(trial.data.version_number, sizeof trial.data.version_number)
                            .starts_with(MUMPS_VERSION);
      run(trial.data, Job::end);
      return fits;
    }();
    return available;
  }

  CONJURE_COLD explicit Mumps(bool symmetric) : symmetric_(symmetric) { begin(data_, symmetric); }
  ~Mumps() override { run(data_, Job::end); }

  CONJURE_HOT bool factorise(const HostCsr& a) override {
    const bool is_first = rows_.empty();
    values_.clear();
    for (Local i = 0; i < a.rows(); ++i) {
      a.each(i, [&](Local j, double entry) {
        if (symmetric_ && j > i) return;
        values_.push_back(entry);
        if (!is_first) return;
        rows_.push_back(i + 1);
        columns_.push_back(j + 1);
      });
    }
    data_.a = values_.data();
    if (is_first) analyse(a.rows());
    constexpr int most_extra_percent = 100'000;
    // Pivots that are delayed take more room than the analysis has foreseen.
    while (is_short_of_room(run(data_, Job::factorise)) && control(14) < most_extra_percent) control(14) *= 4;
    constexpr int singular = -10;
    if (data_.infog[0] == singular) return false;
    check();
    return true;
  }

  void solve(HostVector& in_place, bool transposed) override {
    control(9) = transposed ? 0 : 1;
    data_.rhs = in_place.data();
    run(data_, Job::solve);
    check();
  }

 private:
  using Entry = void(DMUMPS_STRUC_C*);
  enum class Job : std::int8_t { end = -2, begin = -1, analyse = 1, factorise = 2, solve = 3 };

  /// Where the process has Fortran's MPI or another MUMPS, this one must bind to its own names first. It
  /// would then also bypass an allocator that has replaced the C library's.
  CONJURE_COLD static Entry* entry() {
    static Entry* const found = []() -> Entry* {
      const auto has = [](const char* name) { return dlsym(RTLD_DEFAULT, name); };
      const bool clashes = has("mpi_bcast_") != nullptr || has("dmumps_c") != nullptr;
      if (clashes && has("malloc") != function_in<void>("libc.so.6", "malloc")) return nullptr;
      return function_in<Entry>("libdmumps_seq.so", "dmumps_c", clashes ? RTLD_DEEPBIND : 0);
    }();
    return found;
  }

  /// Its instances share variables, so one runs at a time. Returns its status.
  static int run(DMUMPS_STRUC_C& data, Job job) {
    static std::mutex one_at_a_time;
    const std::scoped_lock lock(one_at_a_time);
    data.job = static_cast<int>(job);
    entry()(&data);
    return data.infog[0];
  }

  static void begin(DMUMPS_STRUC_C& data, bool symmetric) {
    constexpr int world = -987654;
    data.sym = symmetric ? 2 : 0;  // with pivoting, so it need not be definite
    data.par = 1;
    data.comm_fortran = world;
    run(data, Job::begin);
    std::fill_n(data.icntl, 4, 0);  // it prints nothing
  }

  /// Numbered as in its manual.
  MUMPS_INT& control(int number) { return data_.icntl[number - 1]; }
  static bool is_short_of_room(int status) { return status == -8 || status == -9; }

  CONJURE_COLD void analyse(Local rows) {
    order_ = {rows, 0};
    std::iota(order_.begin(), order_.end(), 1);
    data_.n = rows;
    data_.nnz = std::ssize(values_);
    data_.irn = rows_.data();
    data_.jcn = columns_.data();
    data_.perm_in = order_.data();
    control(6) = 0;    // no matching
    control(7) = 1;    // the given order
    control(8) = 0;    // no scaling
    control(14) = 25;  // percent of extra room
    run(data_, Job::analyse);
    check();
  }

  void check() const {
    const int status = data_.infog[0];
    const bool is_memory = status == -5 || status == -7 || status == -13;
    if (status < 0)
      fail("MUMPS has failed with the error ", status,
           is_memory ? ": it is out of host memory" + address_limit_note() : "");
  }

  bool symmetric_;
  DMUMPS_STRUC_C data_{};
  HostArray<MUMPS_INT> rows_;
  HostArray<MUMPS_INT> columns_;
  HostArray<MUMPS_INT> order_;
  HostVector values_;
};

}  // namespace conjure::detail
#endif

namespace conjure::detail {

/// An interface may add its language's own, before the first solve.
CONJURE_COLD inline std::vector<DirectLibrary>& direct_libraries() {
  static std::vector<DirectLibrary> all{
#if __has_include(<dmumps_c.h>)
      {.name = "MUMPS",
       .uses_symmetry = true,
       .row_seconds = 2e-6,
       .entry_seconds = 15e-9,
       .flop_seconds = 1 / 35e9,
       .entry_bytes = 14,
       .is_available = Mumps::is_available,
       .make = [](bool symmetric) -> std::unique_ptr<DirectFactors> {
         return std::make_unique<Mumps>(symmetric);
       }}
#endif
  };
  return all;
}

}  // namespace conjure::detail
