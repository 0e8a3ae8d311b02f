#include <filesystem>

#include "one_process.hpp"

void use_options(int argc, char** argv) {
  conjure::Options options("-p_ksp_rtol 1d-6 -count=1e2 --Shape round -verbos");
  options.set("-name", "a b");
  options.set_default("-count", "3");
  EXPECT(options.with_prefix("p_").real("-ksp_rtol") == 1e-6 && options.integer("-count") == 100);
  EXPECT(options.text("-name") == "a b" && !options.flag("-verbose") && options.flag("-absent", true));
  EXPECT(options.choice<int>("-shape", {{"square", 4}, {"round", 0}}) == 0);
  const std::vector<conjure::Options::Unused> left = options.unused();
  EXPECT(left.size() == 1 && left[0].name == "-verbos" && left[0].value.empty() &&
         left[0].nearest == "-verbose");
  EXPECT(conjure::Options(argc, argv).unused().empty() && conjure::Options().unused().empty());
}

void use_files() {
  const std::filesystem::path path = "frozen_host.data";
  for (const auto format :
       {conjure::FileFormat::matrix_market, conjure::FileFormat::petsc32, conjure::FileFormat::petsc64}) {
    conjure::write_matrix(path, chain(), format);
    EXPECT(conjure::read_matrix(path).values == chain().values &&
           conjure::read_matrix<float>(path).rows == n);
    conjure::write_vector(path, std::vector<double>{1, 2}, format);
    EXPECT(conjure::read_vector<float>(path) == std::vector<float>{1, 2});
  }
  std::filesystem::remove(path);
}

void use_view() {
  const std::vector<int> offsets{0, 1};
  const std::vector<int> columns{0};
  std::vector<double> values{2};
  auto a = conjure::Csr<>::view(conjure::Host(), {1, 1, offsets, columns, values});
  values[0] = 4;
  a.update_values(values);
  conjure::Solver solver;
  solver.assemble(conjure::CsrArrays<>{1, 1, offsets, columns, values});
  std::vector<double> x(1);
  EXPECT(solver.solve(a.entries().values, x).converged && x[0] == 1);
}

void use_any_space() {
  const auto options =
      conjure::Options("-space host -ksp_rtol 1e-10 -ksp_guess_type fischer -ksp_guess_size 2");
  conjure::Solver<double, conjure::AnySpace> solver(options);
  solver.set_stream(nullptr);
  solver.assemble(chain());
  const std::vector<double> b(2 * n, 1);
  std::vector<double> x(b.size());
  const std::vector<conjure::Result> results = solver.solve_block(b, x, 2);
  EXPECT(results.size() == 2 && results[1].converged && results[1].iterations < results[0].iterations);
  EXPECT(is_answer({x.begin() + n, x.end()}) && !solver.uses_gpu() && options.unused().empty());
}

int main(int argc, char** argv) try {
  const conjure::Host space(1);
  EXPECT(space.threads() == 1);
  use_options(argc, argv);
  use_files();
  use_view();
  use_matrices(space);
  use_methods(space);
  use_solver(space);
  use_second_matrix(space);
  use_any_space();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
