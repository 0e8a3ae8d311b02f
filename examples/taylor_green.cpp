// The Taylor-Green vortex: incompressible flow in a periodic box, on a staggered grid of -n cells a side,
// with Adams-Bashforth steps and a projection. Each rank has some planes, and each step solves for the
// pressure.
//
//   mpirun -n 4 build/examples/taylor_green -n 64 -steps 100 -ksp_guess_type fischer
//
// -reynolds is 1600. With -flat the flow is two-dimensional, and its energy falls as exp(-4 t / Re).
#include <algorithm>
#include <array>
#include <cmath>
#include <conjure/mpi.hpp>
#include <cstdio>
#include <iostream>
#include <numbers>
#include <vector>

namespace {

using conjure::Index;
using Field = std::vector<double>;  // this rank's planes, and one more on each side
using Velocity = std::array<Field, 3>;

/// A cell's place in a field, and the steps from there to its neighbours along each axis.
struct Cell {
  std::size_t at;
  std::array<std::size_t, 3> up, down;  // to add, and so wrapped round where they go back
  std::array<Index, 3> position;
};

struct Box {
  conjure::Mpi comm;
  Index n;
  conjure::Rows planes = conjure::even_share(comm, n);
  double h = 2 * std::numbers::pi / static_cast<double>(n);
  Index plane = n * n;

  Field field() const { return Field(static_cast<std::size_t>((planes.count + 2) * plane)); }
  conjure::View<double> own(Field& f) const { return {f.data() + plane, planes.count * plane}; }

  void each_cell(const auto& visit) const {
    const auto step = [&](Index from, Index by, Index stride) {
      return static_cast<std::size_t>((from + by == n ? 1 - n : from + by < 0 ? n - 1 : by) * stride);
    };
    const auto across = static_cast<std::size_t>(plane);
    std::size_t at = across;
    for (Index z = planes.first; z < planes.first + planes.count; ++z) {
      for (Index y = 0; y < n; ++y) {
        for (Index x = 0; x < n; ++x)
          visit(Cell{at++,
                     {step(x, 1, 1), step(y, 1, n), across},
                     {step(x, -1, 1), step(y, -1, n), -across},
                     {x, y, z}});
      }
    }
  }

  void exchange(Field& f) const {
    if (planes.count == 0) return;
    const int ranks = static_cast<int>(std::min<Index>(comm.size(), n));
    const int above = (comm.rank() + 1) % ranks;
    const int below = (comm.rank() + ranks - 1) % ranks;
    const auto pass = [&](Index from, int to, Index into, int source) {
      MPI_Sendrecv(f.data() + from * plane, static_cast<int>(plane), MPI_DOUBLE, to, 0,
                   f.data() + into * plane, static_cast<int>(plane), MPI_DOUBLE, source, 0, MPI_COMM_WORLD,
                   MPI_STATUS_IGNORE);
    };
    pass(planes.count, above, 0, below);
    pass(1, below, planes.count + 1, above);
  }
};

/// -h² times the Laplacian.
conjure::Coo<double> pressure_matrix(const Box& box) {
  const Index n = box.n;
  conjure::Coo<double> a{n * n * n, n * n * n};
  const auto row = [&](std::array<Index, 3> p) {
    return (p[0] + n) % n + n * ((p[1] + n) % n + n * ((p[2] + n) % n));
  };
  box.each_cell([&](const Cell& c) {
    a.add(row(c.position), row(c.position), 6);
    for (std::size_t k = 0; k < 6; ++k) {
      std::array<Index, 3> next = c.position;
      next[k / 2] += k % 2 == 0 ? 1 : -1;
      a.add(row(c.position), row(next), -1);
    }
  });
  return a;
}

/// Of the velocity along axis d, which lies on the cell's lower face.
double acceleration(const Velocity& u, const Cell& c, std::size_t d, double h, double viscosity) {
  double sum = 0;
  for (std::size_t e = 0; e < 3; ++e) {
    const double own = u[d][c.at];
    const double next = u[d][c.at + c.up[e]];
    const double before = u[d][c.at + c.down[e]];
    const double out = e == d ? own + next : u[e][c.at + c.up[e]] + u[e][c.at + c.up[e] + c.down[d]];
    const double in = u[e][c.at] + u[e][c.at + c.down[d]];
    sum += viscosity * (next - 2 * own + before) / (h * h) -
           (out * (own + next) - in * (own + before)) / (4 * h);
  }
  return sum;
}

void simulate(conjure::Options options) {
  const Box box{MPI_COMM_WORLD, options.integer("-n").value_or(32)};
  const Index steps = options.integer("-steps").value_or(100);
  const double viscosity = 1 / options.real("-reynolds").value_or(1600);
  if (box.n < 4 || box.n > 1024 || steps < 0 || viscosity <= 0)
    throw conjure::Error("-n must be from 4 to 1024, -steps at least 0, and -reynolds positive");
  const double h = box.h;
  const double dt = std::min(0.2 * h, 0.05 * h * h / viscosity);
  const bool flat = options.flag("-flat");
  const bool json = options.flag("-json");

  options.set_default("-pc_type", "amg");
  conjure::Solver<double, conjure::AnySpace, conjure::Mpi> solver(box.comm, options);
  solver.set_output(json ? std::cerr : std::cout);
  if (const auto unknown = options.unused(); box.comm.rank() == 0 && !unknown.empty())
    std::cerr << "warning: " << unknown[0].name << " is not a flag here, and is ignored\n";
  {
    const conjure::Coo<double> a = pressure_matrix(box);
    solver.assemble(box.planes.count * box.plane, a.row_indices, a.column_indices, a.values);
  }
  solver.set_null_space({.constant = true});
  solver.set_up();

  Velocity u{box.field(), box.field(), box.field()};
  Velocity now = u;
  Velocity before = u;
  Field b = box.field();
  Field p = box.field();
  box.each_cell([&](const Cell& c) {
    const auto at = [&](std::size_t axis, double shift) {
      return h * (static_cast<double>(c.position[axis]) + shift);
    };
    const double along_z = flat ? 1 : std::cos(at(2, 0.5));
    u[0][c.at] = std::sin(at(0, 0)) * std::cos(at(1, 0.5)) * along_z;
    u[1][c.at] = -std::cos(at(0, 0.5)) * std::sin(at(1, 0)) * along_z;
  });

  Index iterations = 0;
  double seconds = 0;
  double energy = 0;
  for (Index step = 0;; ++step) {
    energy = 0;
    box.each_cell([&](const Cell& c) {
      for (const Field& f : u) energy += f[c.at] * f[c.at] / 2 / static_cast<double>(box.n * box.plane);
    });
    MPI_Allreduce(MPI_IN_PLACE, &energy, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (box.comm.rank() == 0 && !json && (step % 10 == 0 || step == steps))
      std::printf("step %ld, time %.4f: kinetic energy %.10f, %ld iterations so far\n", step,
                  dt * static_cast<double>(step), energy, iterations);
    if (step == steps) break;

    for (Field& f : u) box.exchange(f);
    std::swap(now, before);
    box.each_cell([&](const Cell& c) {
      for (std::size_t d = 0; d < 3; ++d) now[d][c.at] = acceleration(u, c, d, h, viscosity);
    });
    if (step == 0) before = now;
    box.each_cell([&](const Cell& c) {
      for (std::size_t d = 0; d < 3; ++d) u[d][c.at] += dt * (1.5 * now[d][c.at] - 0.5 * before[d][c.at]);
    });
    box.exchange(u[2]);
    box.each_cell([&](const Cell& c) {
      b[c.at] = 0;
      for (std::size_t d = 0; d < 3; ++d) b[c.at] -= (u[d][c.at + c.up[d]] - u[d][c.at]) * h / dt;
    });

    MPI_Barrier(MPI_COMM_WORLD);
    seconds -= MPI_Wtime();
    const conjure::Result result = solver.solve(box.own(b), box.own(p));  // from the last pressure
    seconds += MPI_Wtime();
    if (!result.converged) throw conjure::Error(result.message);
    iterations += result.iterations;
    box.exchange(p);
    box.each_cell([&](const Cell& c) {
      for (std::size_t d = 0; d < 3; ++d) u[d][c.at] -= dt * (p[c.at] - p[c.at + c.down[d]]) / h;
    });
  }
  if (box.comm.rank() != 0 || !json) return;
  std::printf(
      R"({"steps": %ld, "time": %.17g, "kinetic_energy": %.17g, "iterations": %ld, "solve_seconds": %g, "space": "%s"})"
      "\n",
      steps, dt * static_cast<double>(steps), energy, iterations, seconds,
      solver.uses_gpu() ? "cuda" : "host");
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int status = 0;
  try {
    simulate(conjure::Options(argc, argv));
  } catch (const std::exception& error) {  // the same on every rank
    std::cerr << error.what() << "\n";
    status = 2;
  }
  MPI_Finalize();
  return status;
}
