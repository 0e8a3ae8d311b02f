// Why a solve was slow. Each rule is a pure function of the solver ranks' records, of which there is at least
// one, and says nothing of a healthy run.
#pragma once

#include <algorithm>
#include <iomanip>
#include <optional>
#include <string>
#include <vector>

#include "conjure/core/error.hpp"
#include "conjure/profile/profile.hpp"
#include "conjure/profile/recording/record.hpp"

namespace conjure::detail {

using Finding = std::optional<Profile::Diagnosis>;

CONJURE_COLD inline std::string rounded(double value) { return text(std::setprecision(3), value); }

CONJURE_COLD inline std::string byte_size(Index bytes) {
  auto size = static_cast<double>(bytes);
  const char* unit = " kMGTPE";
  for (; magnitude(size) >= 999.5; size /= 1000) ++unit;
  return *unit == ' ' ? text(bytes, " B") : text(rounded(size), " ", *unit, "B");
}

inline bool on_gpu(const Record& record) { return record.processor.device >= 0; }

/// Whether two ranks use one GPU, or the memory of one host.
inline bool share_memory(const Record& a, const Record& b) {
  return a.node == b.node && a.processor.identity == b.processor.identity;
}

CONJURE_COLD inline int sharers(const Records& ranks, const Record& record) {
  return static_cast<int>(
      std::ranges::count_if(ranks, [&](const Record& other) { return share_memory(record, other); }));
}

/// Where a rank's solve stage went, without the wait for ranks that came to it late.
struct SolveTimes {
  double all = 0;
  double halo = 0;
  double reductions = 0;
  double transfers = 0;
  Index transfer_bytes = 0;

  CONJURE_COLD explicit SolveTimes(const Record& record) {
    for (const RecordLine& line : record.lines) {
      if (line.stage != Stage::solve || line.name == gather_line) continue;
      all += line.seconds;
      halo += line.waits[slot(Wait::halo)];
      reductions += line.waits[slot(Wait::reduction)];
      if (line.name != upload_line && line.name != download_line) continue;
      transfers += line.seconds;
      transfer_bytes += line.traffic.to_device.bytes + line.traffic.to_host.bytes;
    }
  }
};

CONJURE_COLD inline Finding shared_gpu(const Records& ranks) {
  for (const Record& record : ranks) {
    if (!on_gpu(record) || sharers(ranks, record) == 1) continue;
    return {{"shared_gpu",
             text(sharers(ranks, record), " solver ranks take turns on the GPU of rank ", record.rank,
                  " (device ", record.processor.device, ")"),
             "leave -solver_ranks at auto, which gathers the ranks of each GPU onto one"}};
  }
  return {};
}

/// Only where there is work enough for another.
CONJURE_COLD inline Finding idle_gpu(const Records& ranks) {
  for (const Record& record : ranks) {
    if (!on_gpu(record) || record.nonzeros < 20'000'000) continue;
    std::vector<const Record*> users;
    for (const Record& other : ranks) {
      bool known = other.node != record.node;
      for (const Record* user : users) known = known || share_memory(*user, other);
      if (!known) users.push_back(&other);
    }
    if (std::ssize(users) >= record.processor.devices) continue;
    return {{"idle_gpu",
             text("rank ", record.rank, " sees ", record.processor.devices, " GPUs, but its node solves on ",
                  users.size(), ", and it has ", record.nonzeros, " nonzeros"),
             "start at least one rank for each GPU, and leave -solver_ranks and -device_map alone"}};
  }
  return {};
}

CONJURE_COLD inline Finding small_system(const Records& ranks) {
  Index rows = 0;
  Index nonzeros = 0;
  for (const Record& record : ranks) {
    rows = greater(rows, record.rows);
    nonzeros = greater(nonzeros, record.nonzeros);
  }
  // The persistent kernel serves one rank alone; with more, each iteration waits for messages.
  const Index enough = ranks.size() == 1 ? 10'000 : 200'000;
  const Record& first = ranks.front();
  if (!on_gpu(first) || first.iterations == 0 || rows >= enough || nonzeros >= 25 * enough) return {};
  return {{"small_system",
           text("the system is too small for the GPU: with at most ", rows, " rows and ", nonzeros,
                " nonzeros on one, latency makes up an iteration's ",
                rounded(1e6 * SolveTimes(first).all / static_cast<double>(first.iterations)), " us"),
           ranks.size() == 1 ? "solve on the host (-space host, or conjure::Host), or give the GPU more rows"
                             : "use fewer GPUs (-solver_ranks 1), or give each more rows"}};
}

/// It judges the rank that waits least, since the others also wait for that one's work.
CONJURE_COLD inline Finding communication(const Records& ranks) {
  SolveTimes least(ranks.front());
  for (const Record& record : ranks) {
    const SolveTimes times(record);
    if (times.halo + times.reductions < least.halo + least.reductions) least = times;
  }
  const double waited = least.halo + least.reductions;
  if (waited < (on_gpu(ranks.front()) ? 0.1 : 1) || waited < least.all / 2) return {};
  const std::string evidence =
      text("of the solve's ", rounded(least.all), " s, even the busiest rank waits ", rounded(least.halo),
           " s for halos and ", rounded(least.reductions), " s for reductions");
  if (least.halo > least.reductions) {
    return {{"halo", evidence,
             text("number the rows so that neighbours share a rank, or use fewer solver ranks",
                  on_gpu(ranks.front()) ? "; try -halo nccl, mpi or ipc" : "")}};
  }
  return {{"reductions", evidence,
           text("use fewer solver ranks, or a stronger preconditioner for fewer iterations",
                ranks.front().method == "cg" ? "; -ksp_type pipecg hides its one reduction" : "")}};
}

CONJURE_COLD inline Finding uneven_rows(const Records& ranks) {
  // A row's vectors cost about as much as six entries.
  const auto work = [](const Record& record) {
    return static_cast<double>(record.nonzeros + 6 * record.rows);
  };
  const Record* busiest = &ranks.front();
  double mean = 0;
  for (const Record& record : ranks) {
    mean += work(record) / static_cast<double>(ranks.size());
    if (work(record) > work(*busiest)) busiest = &record;
  }
  if (work(*busiest) < 1.25 * mean || work(*busiest) < mean + 20'000) return {};
  return {{"uneven_rows",
           text("the rows are unevenly shared: rank ", busiest->rank, " solves ", busiest->rows, " with ",
                busiest->nonzeros, " nonzeros, ", rounded(work(*busiest) / mean), " times the mean work"),
           "give each solver rank about as many rows and nonzeros as the others"}};
}

CONJURE_COLD inline Finding transfers(const Records& ranks) {
  for (const Record& record : ranks) {
    const SolveTimes times(record);
    if (record.solves == 0 || times.transfers < 1e-3 || times.transfers <= times.all / 2) continue;
    return {{"transfers",
             text("copying ", byte_size(times.transfer_bytes), " of vectors between host and GPU took ",
                  rounded(times.transfers), " s, and the rest of the solve ",
                  rounded(times.all - times.transfers), " s"),
             "keep b and x on the GPU, or pin them; -ksp_initial_guess_nonzero false saves sending x"}};
  }
  return {};
}

CONJURE_COLD inline Finding too_many_threads(const Records& ranks) {
  for (const Record& record : ranks) {
    if (on_gpu(record)) continue;
    int threads = 0;
    std::bitset<1024> shared;
    for (const Record& other : ranks) {
      if (other.node != record.node) continue;
      threads += other.processor.threads;
      shared |= other.processor.core_set;
    }
    const bool alone = record.processor.threads > record.processor.cores;
    if (!alone && threads <= static_cast<int>(shared.count())) continue;
    return {
        {"too_many_threads",
         alone ? text("threads outnumber cores: rank ", record.rank, " runs ", record.processor.threads,
                      " on ", record.processor.cores)
               : text("threads outnumber cores: the solver ranks on the node of rank ", record.rank, " run ",
                      threads, " on ", shared.count()),
         "lower or unset OMP_NUM_THREADS, start fewer ranks, or let the launcher bind each to more cores"}};
  }
  return {};
}

CONJURE_COLD inline Finding forced_format(const Records& ranks) {
  for (const Record& record : ranks) {
    const FormatSurvey& formats = record.formats;
    const Index vectors = 16 * record.rows;
    if (formats.forced_bytes < 100'000 ||
        2 * (formats.forced_bytes + vectors) < 3 * (formats.automatic_bytes + vectors)) {
      continue;
    }
    return {{"forced_format",
             text("a product reads ", byte_size(formats.forced_bytes), " of matrix with -mat_type ",
                  formats.forced.letters, ", and would read ", byte_size(formats.automatic_bytes), " as ",
                  formats.automatic.letters),
             "leave -mat_type at auto"}};
  }
  return {};
}

/// The memory in use includes the managed pages that happen to be on the device, so a device that pages shows
/// as full.
CONJURE_COLD inline Finding managed_memory(const Records& ranks) {
  for (const Record& record : ranks) {
    const Index installed = record.capacity.installed;
    const Index rest = greater(record.memory.peak, installed - record.capacity.free - record.managed_bytes);
    if (record.managed_bytes == 0 || record.managed_bytes + rest < installed - installed / 50) continue;
    return {{"managed_memory",
             text("rank ", record.rank, " was given ", byte_size(record.managed_bytes),
                  " of managed memory; with at least ", byte_size(rest), " else, the GPU's ",
                  byte_size(installed), " are full, so pages move to and fro, which nvidia-smi hides"),
             "free other arrays, use more GPUs, or give arrays from cudaMalloc or the host"}};
  }
  return {};
}

/// Multigrid's set-up and dearer iterations pay only in place of many.
CONJURE_COLD inline Finding ill_conditioned(const Records& ranks) {
  const Record& first = ranks.front();
  const Index iterations = first.iterations / greater<Index>(first.solves, 1);
  if (first.preconditioner == "amg" || first.condition < 2e4 || iterations < 600) return {};
  return {{"ill_conditioned",
           text("CG estimates the condition number of the preconditioned matrix at ",
                rounded(first.condition), ", and took ", iterations, " iterations a solve"),
           "a stronger preconditioner would pay: try -pc_type amg"}};
}

CONJURE_COLD inline std::vector<Profile::Diagnosis> diagnose(const Records& ranks) {
  std::vector<Profile::Diagnosis> found;
  for (const auto rule : {shared_gpu, idle_gpu, small_system, communication, uneven_rows, transfers,
                          too_many_threads, forced_format, managed_memory, ill_conditioned}) {
    if (const Finding finding = rule(ranks)) found.push_back(*finding);
  }
  return found;
}

}  // namespace conjure::detail
