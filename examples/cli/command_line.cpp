// The flags, output and exit status that the command-line programs share.
#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <iostream>

#include "cli/reports.hpp"
#include "cli/run_job.hpp"

namespace example {
namespace {

namespace detail = conjure::detail;
using detail::json_text;

std::string shared_help() {
  return text(R"(
  -space auto|host|cuda          auto takes the GPU if there is one
  -precision double|single
)",
              detail::help_line("-mat_type " + detail::alternatives(detail::format_names()),
                                "auto takes the one that moves the fewest bytes"),
              R"(  -mat_compress true|false       lossless savings found from the content
  -mat_block_size B              the unknowns of a cell or node (1, or what -pc_type auto finds)
)",
              detail::PreconditionerChoice::help("-pc_type"),
              R"(  -pc_auto_direct true|false     whether auto may take the direct solver
  -ksp_constant_null_space       the matrix sends the vector of ones to zero
  -ksp_view                      print what was chosen
  -log_view                      print the profile and what it suggests
  -options_left                  print the flags that nothing read
  -json                          print one JSON object, and all else on standard error
)");
}

std::string linear_help() {
  return text("\n", detail::MethodChoice::help("-ksp_type"),
              R"(  -ksp_type auto                 the default: chooses among those by the matrix
  -ksp_guess_type none|fischer   projects b onto the last -ksp_guess_size solutions (6)
  -ksp_pc_side right|left        for gmres and bcgs; left tests the preconditioned norm
  -ksp_rtol R                    1e-8, or 1e-5 in single precision
  -ksp_atol A                    0
  -ksp_divtol D                  1e4; for bcgs, as far as the precision allows
  -ksp_max_it K                  100000
  -ksp_min_it K                  0
  -ksp_converged_maxits          reaching -ksp_max_it is no failure
  -ksp_converged_use_initial_residual_norm
                                 -ksp_rtol is relative to the first residual, and not to b
  -ksp_norm_type auto|unpreconditioned|preconditioned|natural|one
                                 auto also tests each row in its own units
  -ksp_residual_scale S          divides the norms that are reported, and compared with -ksp_atol
  -ksp_initial_guess_nonzero true|false
  -ksp_monitor                   print each iteration's residual norm
  -ksp_converged_reason          print why the solve ended
  -ksp_history FILE              write the residual norms as CSV
  -ksp_progress true|false       one line on a terminal that follows a long solve
  -ksp_fuse true|false           false splits cg into PETSc's operations, for -log_view
  -dry_run                       print the memory needed and whether it fits, and do not solve
)");
}

constexpr const char* closing_help = R"(
Under mpirun:
  -solver_ranks auto|all|K       ranks that solve, for each node; auto is one for each GPU, or all on the host
  -device_map D,D,...            the GPU of each rank of a node
  -halo auto|host|ipc|mpi|nccl   how GPUs exchange halos

Exit status: 0 converged, 1 did not converge, 2 bad input, usage or output that was lost.
)";

void print_json(const Job& job, const Report& report) {
  const conjure::Result& result = report.result;
  std::cout << R"({"rows": )" << report.rows << R"(, "nonzeros": )" << report.nonzeros << R"(, "ranks": )"
            << report.ranks << R"(, "solver_ranks": )" << report.solver_ranks << R"(, "space": ")"
            << report.space << '"';
  if (job.dry_run) {
    std::cout << ", " << json_members(report.estimates) << "}\n";
    return;
  }
  std::cout << R"(, "format": ")" << report.format << R"(", "iterations": )" << result.iterations;
  if (const auto& times = report.product_times) {
    std::cout << R"(, "transport": ")" << times->transport << R"(", "product_seconds": )"
              << json_number(times->kernels) << R"(, "pack_seconds": )" << json_number(times->pack)
              << R"(, "transfer_seconds": )" << json_number(times->transfer) << R"(, "wait_seconds": )"
              << json_number(times->wait());
  }
  if (job.products == 0) {
    std::cout << R"(, "converged": )" << std::boolalpha << result.converged << R"(, "reason": ")"
              << to_string(result.reason) << R"(", "message": )" << json_text(result.message);
  }
  if (job.eigen) {
    std::cout << R"(, "eigenvalues": )" << json_numbers(report.eigenvalues) << R"(, "residuals": )"
              << json_numbers(report.residuals);
  } else if (job.products == 0) {
    std::cout << R"(, "relative_residual": )" << json_number(result.relative_residual)
              << R"(, "inconsistency": )" << json_number(result.inconsistency) << R"(, "error_norm": )"
              << json_number(report.error_norm) << R"(, "solve_bytes": )" << report.solve_bytes;
  }
  std::cout << R"(, "assembly_seconds": )" << json_number(report.assembly_seconds) << R"(, "setup_seconds": )"
            << json_number(report.setup_seconds) << R"(, "solve_seconds": )"
            << json_number(report.solve_seconds)
            << (report.profile ? text(", ", json_members(*report.profile)) : "") << "}\n";
}

void print_report(const Program& program, const Job& job, const Report& report) {
  // Last, so that bad input still gets one line alone.
  if (!report.obstacle.empty())
    std::cerr << program.name << ": ran on the host (" << report.obstacle << ")\n";
  if (!report.advice.empty()) std::cerr << program.name << ": " << report.advice << "\n";
  if (job.json) {
    print_json(job, report);
  } else if (job.dry_run) {
    std::cout << report.rows << " rows, about " << report.nonzeros << " nonzeros\n"
              << estimate_text(report.estimates);
  } else {
    program.print(job, report);
  }
}

/// Returns the exit status, unless it is that of an error.
int run_to_the_end(const Program& program, const conjure::Options& options, const Launch& launch) {
  Job job{options};
  bool helps = false;
  launch.comm().agree([&] {
    helps = job.options.flag("-help") || job.options.flag("-h");
    detail::Terms().add("the program", program.name).add("-help", helps).check(launch.comm());
    if (helps) return;
    job.json = job.options.flag("-json");
    job.dry_run = job.options.flag("-dry_run");
    job.options.set_default("-ksp_progress", "true");
    for (const char* idle_alone : {"-solver_ranks", "-halo"}) job.options.text(idle_alone);
    program.read_flags(job);
  });
  if (helps) {
    std::cout << program.name << ": " << program.help << shared_help()
              << (program.linear ? linear_help() : "") << closing_help;
    return 0;
  }
  const Report report = run_job(job, launch);
  print_report(program, job, report);
  if (job.dry_run || job.products > 0 || report.result.converged) return 0;
  std::cerr << program.name << ": did not converge: " << report.result.message << "\n";
  return 1;
}

}  // namespace

conjure::Rows Job::share(const detail::AnyComm& comm, Index rows) const {
  const Index size = detail::Choices(options).rows_of_node(rows);
  const conjure::Rows nodes = conjure::even_share(comm, rows / size);
  return {nodes.first * size, nodes.count * size + (comm.rank() == comm.size() - 1 ? rows % size : 0)};
}

bool preconditions_on_the_right(const conjure::Options& options) {
  detail::FlagBinder flags(options);
  const detail::Sides sides = detail::MethodChoice(options, flags).kind.sides;
  return sides == detail::Sides::right ||
         (sides == detail::Sides::both &&
          detail::lower_case(options.text("-ksp_pc_side").value_or("")) == "right");
}

void read_matrix_flags(Job& job) {
  job.matrix_file = job.options.text("-f");
  const Problem::Kind kind = Problem::named(job.options);
  if (job.matrix_file.has_value() == (kind != Problem::Kind::none)) {
    job.options.text("-n");
    std::string hint;
    for (const auto& flag : job.options.unused()) {
      if (flag.nearest == "-f" || flag.nearest == "-problem")
        hint = text(" (is ", flag.name, " meant to be ", flag.nearest, "?)");
    }
    fail("give either -f FILE, or -problem NAME -n N", hint, "; -help lists the flags");
  }
  if (kind != Problem::Kind::none) job.problem = {kind, job.options.integer("-n").value_or(32)};
  job.output_file = job.options.text("-o");
  if (job.output_file && std::filesystem::is_directory(*job.output_file))
    fail(*job.output_file, ": cannot write: it is a folder");
}

int run(const Program& program, int argc, const char* const* argv) {
  const Launch launch;
  int status = 2;
  std::string error = detail::attempt([&] {
    status = run_to_the_end(program, conjure::Options(argc, argv), launch);
    launch.comm().agree([&] {
      if (launch.comm().rank() == 0 &&
          (!std::cout.flush() || std::fflush(stdout) != 0 || std::ferror(stdout) != 0))
        fail("standard output cannot be written", errno != 0 ? ": " + detail::errno_text() : "");
    });
  });
  if (error.empty()) return status;
  std::replace(error.begin(), error.end(), '\n', ' ');
  std::cerr << program.name << ": " << error << "\n";
  return 2;
}

}  // namespace example
