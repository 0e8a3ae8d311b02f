// Any communicator behind one type, so that methods and preconditioners are compiled once for all of them.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "conjure/comm/partition.hpp"

namespace conjure::detail {

/// The default is one rank alone.
class AnyComm {
 public:
  AnyComm() = default;

  template <class Comm>
    requires(!std::same_as<Comm, AnyComm> && Communicator<Comm>)
  explicit AnyComm(const Comm& comm)
      : ranks_(std::make_shared<Model<Comm>>(comm)), rank_(comm.rank()), size_(comm.size()) {}

  explicit AnyComm(Self /*alone*/) {}

  int rank() const { return rank_; }
  int size() const { return size_; }
  Index least(Index value) const { return ranks_ ? ranks_->least(value) : value; }

  /// Of sizes, whose bits order as they do.
  double largest(double size) const {
    return reinterpret<double>(-least(-reinterpret<Index>(magnitude(size))));
  }

  void sum(double* values, int count) const {
    if (ranks_) ranks_->sum(values, count);
  }

  /// The sum of one number from each rank. A whole one must be below 2⁵³.
  template <class Number>
  Number total(Number local) const {
    auto all = static_cast<double>(local);
    sum(&all, 1);
    return static_cast<Number>(all);
  }

  /// Whether any rank says so.
  bool any(bool local) const { return total(local ? 1 : 0) > 0; }

  template <std::invocable Work>
  void agree(const Work& work) const {
    agree_on(&work, [](const void* erased) { (*static_cast<const Work*>(erased))(); });
  }

  std::vector<Index> all_gather(Index local) const {
    return ranks_ ? ranks_->all_gather(local) : std::vector{local};
  }
  /// All ranks' bytes, joined in their order, on rank 0.
  std::string gather(const std::string& local) const { return ranks_ ? ranks_->gather(local) : local; }

  // These need a communicator.

  std::vector<Index> all_to_all(const std::vector<Index>& local) const { return ranks_->all_to_all(local); }

  void exchange(const Routes& routes, const void* from, void* to, Index item_bytes) const {
    ranks_->exchange(routes, from, to, item_bytes);
  }

 private:
  struct Ranks : Immovable {
    virtual ~Ranks() = default;
    virtual Index least(Index value) const = 0;
    virtual void sum(double* values, int count) const = 0;
    virtual void agree(const std::function<void()>& work) const = 0;
    virtual std::vector<Index> all_gather(Index local) const = 0;
    virtual std::string gather(const std::string& local) const = 0;
    virtual std::vector<Index> all_to_all(const std::vector<Index>& local) const = 0;
    virtual void exchange(const Routes& routes, const void* from, void* to, Index item_bytes) const = 0;
  };

  template <class Comm>
  struct Model final : Ranks {
    Comm comm;

    explicit Model(const Comm& given) : comm(given) {}
    Index least(Index value) const override { return comm.least(value); }
    void sum(double* values, int count) const override { comm.sum(values, count); }
    void agree(const std::function<void()>& work) const override { comm.agree(work); }
    std::vector<Index> all_gather(Index local) const override { return comm.all_gather(local); }
    std::string gather(const std::string& local) const override { return comm.gather(local); }
    std::vector<Index> all_to_all(const std::vector<Index>& local) const override {
      return comm.all_to_all(local);
    }
    void exchange(const Routes& routes, const void* from, void* to, Index item_bytes) const override {
      comm.exchange(routes, from, to, item_bytes);
    }
  };

  CONJURE_OUT_OF_LINE void agree_on(const void* work, void (*call)(const void*)) const {
    if (!ranks_) return call(work);
    ranks_->agree([=] { call(work); });
  }

  std::shared_ptr<const Ranks> ranks_;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace conjure::detail
