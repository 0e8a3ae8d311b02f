// The flags `-<prefix>conjure_X` of PETSc's options database, which are a Solver's `-X`.
#pragma once

#include <petsc/private/petscimpl.h>

#include <algorithm>
#include <map>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "conjure/bindings/petsc/calls.hpp"
#include "conjure/precond/registry/table.hpp"

namespace conjure::detail::petsc {

/// The value of a flag for this object, if the database has it. Unless `prefixed`, the name is whole.
inline std::optional<std::string> option_of(PetscObject owner, const char* name, bool prefixed = true) {
  const char* value = nullptr;
  PetscBool found = PETSC_FALSE;
  call(PetscOptionsFindPair(owner->options, prefixed ? owner->prefix : nullptr, name, &value, &found));
  return is_true(found) ? std::optional<std::string>(value != nullptr ? value : "") : std::nullopt;
}

/// Names are kept without their dash and prefixes.
class Flags {
 public:
  bool operator==(const Flags&) const = default;

  /// Adds what the database holds for this KSP or PC, and marks it there as used.
  void read(PetscObject owner) {
    const char* prefix = owner->prefix != nullptr ? owner->prefix : "";
    prefix_ = lower_case(text(prefix, "conjure_"));
    char* all = nullptr;
    call(PetscOptionsGetAll(owner->options, &all));
    std::istringstream words(lower_case(all));
    call(PetscFree(all));
    // The list does not tell names from values, so each likely word is looked up.
    for (std::string word; words >> word;) {
      if (!word.starts_with(full(""))) continue;
      if (const auto value = option_of(owner, word.c_str(), false))
        given_[word.substr(full("").size())] = *value;
    }
    for (const char* name : {"ksp_rtol", "ksp_atol", "ksp_divtol", "ksp_max_it", "ksp_norm_type",
                             "ksp_pc_side", "ksp_initial_guess_nonzero", "ksp_min_it", "ksp_converged_maxits",
                             "ksp_converged_use_initial_residual_norm"}) {
      if (given_.erase(name) > 0) refuse("the KSP decides ", full(name), "; give -", prefix, name);
    }
    if (given_.contains("ksp_residual_scale"))
      refuse("a KSP's norms have no scale: leave out ", full("ksp_residual_scale"));
  }

  /// The user's word for a flag, in lower case.
  std::optional<std::string> word(const std::string& name) const {
    const auto flag = given_.find(name);
    return flag == given_.end() ? std::nullopt : std::optional(lower_case(flag->second));
  }

  /// A value that follows from PETSc's objects. The user's own flag comes first.
  void imply(const std::string& name, const std::string& value) { implied_[name] = value; }

  std::string full(const std::string& name) const { return text('-', prefix_, name); }

  /// They keep their prefix, so that a message names a flag as the user wrote it.
  Options options() const {
    std::vector<std::string> words{"program"};
    for (const auto& [name, value] : given_) words.push_back(full(name) + (value.empty() ? "" : "=") + value);
    std::vector<const char*> argv;
    argv.reserve(words.size());
    for (const std::string& flag : words) argv.push_back(flag.c_str());
    Options options = Options(static_cast<int>(argv.size()), argv.data()).with_prefix(prefix_);
    for (const auto& [name, value] : implied_) options.set_default(name, value);
    return options;
  }

  /// What they say of -pc_type.
  PreconditionerKind preconditioner() const {
    FlagBinder binder(options());
    return read_preconditioner(binder).kind;
  }

  /// Collective. Refuses a flag of the user's that no rank's Solver has read from these `options()`.
  void check_all_read(MPI_Comm comm, const Options& options) const {
    const std::vector<Options::Unused> unused = options.unused();
    for (const auto& flag : given_) {
      const std::string name = full(flag.first);
      const auto left = std::find_if(unused.begin(), unused.end(),
                                     [&](const Options::Unused& other) { return other.name == name; });
      if (on_any_rank(comm, left == unused.end())) continue;
      fail("unknown option ", name, ", or one that this method and preconditioner do not read",
           left->nearest.empty() ? "" : text("; the nearest is ", left->nearest));
    }
  }

 private:
  std::string prefix_ = "conjure_";
  std::map<std::string, std::string> given_;
  std::map<std::string, std::string> implied_;
};

}  // namespace conjure::detail::petsc
