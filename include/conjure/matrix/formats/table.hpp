// The table of formats, and the storage that is any of them.
#pragma once

#include <limits>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include "conjure/core/accounting/format_survey.hpp"
#include "conjure/matrix/bsr.hpp"
#include "conjure/matrix/csr.hpp"
#include "conjure/matrix/dia.hpp"
#include "conjure/matrix/ell.hpp"
#include "conjure/space/memory/arena.hpp"

namespace conjure::detail {

/// nvcc 12.2 cannot compile a std::variant of classes with destructors.
template <class... Storages>
class OneOf {
 public:
  template <class Storage>
    requires(std::same_as<Storage, Storages> || ...)
  OneOf(Storage storage) {  // implicit
    std::get<std::optional<Storage>>(all_) = std::move(storage);
  }

  void visit(const auto& with) const {
    std::apply([&](const auto&... each) { ((each ? with(*each) : void()), ...); }, all_);
  }

  void change(const auto& with) {
    std::apply([&](auto&... each) { ((each ? with(*each) : void()), ...); }, all_);
  }

 private:
  std::tuple<std::optional<Storages>...> all_;
};

/// One row for each format, in the order in which they bid.
template <class T, int Lanes>
using Formats = OneOf<CsrStorage<T>,  //
                      DiaStorage<T>,  //
                      BsrStorage<T>,  //
                      EllStorage<T, Lanes>>;

template <class... Storages, class Visit>
void for_each_format(std::type_identity<OneOf<Storages...>> /*table*/, const Visit& visit) {
  (visit(std::type_identity<Storages>{}), ...);
}

inline constexpr const char* automatic_format = "auto";

/// The words of -mat_type.
CONJURE_COLD inline std::vector<std::string> format_names() {
  std::vector<std::string> names{automatic_format};
  for_each_format(std::type_identity<Formats<double, warp_lanes>>{},
                  [&]<class Storage>(std::type_identity<Storage>) { names.push_back(Storage::format()); });
  return names;
}

struct FormatOptions : MatrixOptions {
  std::string format = automatic_format;
  FormatSurvey* survey = nullptr;  // for a profile: where it is empty, a forced format fills it

  bool operator==(const FormatOptions& other) const {
    return compress == other.compress && format == other.format;
  }
};

template <class T, int Lanes>
class AnyStorage {
 public:
  using Options = FormatOptions;
  using Choice = Formats<T, Lanes>;

  template <class Space>
  AnyStorage(const Space& space, const CsrData<T>& csr, Options options)
      : chosen_(choose(space, csr, surveyed(space, csr, options))) {
    if (options.survey == nullptr || options.survey->automatic == "" || options.survey->forced != "") return;
    options.survey->forced = format().c_str();
    options.survey->forced_bytes = cost().bytes;
  }

  const Choice& chosen() const { return chosen_; }

  template <class Space>
  CsrData<T> to_csr(const Space& space, Export what) const {
    return ask<CsrData<T>>([&](const auto& storage) { return storage.to_csr(space, what); });
  }

  template <class Space>
  bool refill(const Space& space, const Buffer<T>& values) {
    bool taken = false;
    chosen_.change([&](auto& storage) { taken = storage.refill(space, values); });
    return taken;
  }

  template <class Space>
  bool unshare(const Space& space) {
    bool done = false;
    chosen_.change([&](auto& storage) { done = storage.unshare(space); });
    return done;
  }

  Cost cost() const {
    return ask<Cost>([](const auto& storage) { return storage.cost(); });
  }

  std::string format() const {
    return ask<std::string>([](const auto& storage) { return storage.format(); });
  }

  std::string description() const {
    return ask<std::string>([](const auto& storage) { return storage.description(); });
  }

 private:
  explicit AnyStorage(Choice&& chosen) : chosen_(std::move(chosen)) {}

  template <class Answer, class Question>
  Answer ask(const Question& question) const {
    Answer answer{};
    chosen_.visit([&](const auto& storage) { answer = question(storage); });
    return answer;
  }

  /// Builds what `auto` would, to learn its bytes, and drops it.
  template <class Space>
  CONJURE_COLD static Options surveyed(const Space& space, const CsrData<T>& csr, Options options) {
    if (options.survey == nullptr || options.format == automatic_format || options.survey->automatic != "")
      return options;
    const Timed timed(space, {"MatSurvey"});
    const BookedAs measuring(space.ledger(), Purpose::measuring);
    try {
      const AnyStorage automatic(choose(space, csr, {{options.compress}}));
      options.survey->automatic = automatic.format().c_str();
      options.survey->automatic_bytes = automatic.cost().bytes;
    } catch (const Error&) {
      return options;  // it does not fit, so it is no alternative
    }
    return options;
  }

  /// The format whose product reads the fewest bytes, among those whose kernel suits the pattern.
  template <class Space>
  CONJURE_COLD static Choice choose(const Space& space, const CsrData<T>& csr, Options options) {
    const auto arena = open_arena(space);
    const bool automatic = options.format == automatic_format;
    Contest contest{automatic && longest_row(space, csr) > greater<Index>(256, csr.entries() >> 17),
                    std::numeric_limits<Index>::max()};
    std::function<Choice()> winner;
    for_each_format(std::type_identity<Choice>{}, [&]<class Storage>(std::type_identity<Storage>) {
      if (options.format == Storage::format()) winner = [&] { return Storage(space, csr, options); };
      if (!automatic) return;
      Bid<Storage> bid = Storage::bid(space, csr, options, contest);
      if (!bid.build) return;
      contest.bytes = bid.bytes;
      winner = std::move(bid.build);
    });
    if (!winner) fail("there is no format ", options.format);
    return winner();
  }

  Choice chosen_;
};

}  // namespace conjure::detail
