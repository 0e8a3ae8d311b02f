// The order of elimination, by approximate minimum degree (Amestoy, Davis and Duff, 1996). It counts the
// factors' entries and work on the way, and gives up once those pass a limit, which no library's ordering
// does.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <span>

#include "conjure/matrix/direct/host_csr.hpp"

namespace conjure::detail {

/// Of one triangular factor, if all pivots are taken from the diagonal.
struct FactorCounts {
  double entries = 0;
  double flops = 0;
};

struct EliminationOrder {
  HostArray<Local> order;  // empty if it gave up; the counts are then lower bounds
  FactorCounts counts;
};

/// The quotient graph. An eliminated vertex becomes an *element*, which stands for the clique of its members.
/// *Variables* with the same neighbours merge, and their weights add up.
class MinimumDegree {
 public:
  /// Of the pattern of B + Bᵀ, where row j of B is row `row_at[j]` of A.
  CONJURE_HOT MinimumDegree(const HostCsr& a, const HostArray<Local>& row_at)
      : size_(a.rows()), vertex_(size_, {}), first_of_degree_(size_ + 1, none), seen_(size_, none) {
    const auto each_link = [&](const auto& visit) {
      for (Local i = 0; i < size_; ++i) {
        a.each(row_at[i], [&](Local j, double /*value*/) {
          if (i == j) return;
          visit(vertex_[i], j);
          visit(vertex_[j], i);
        });
      }
    };
    each_link([](Vertex& from, Local /*to*/) { ++from.first; });
    Index total = 0;
    for (Vertex& each : vertex_) total += std::exchange(each.first, total);
    links_ = {total, 0};
    each_link([&](Vertex& from, Local to) { links_[from.first + from.length++] = to; });

    const auto dense = static_cast<Local>(greater(16.0, 10 * std::sqrt(size_)));
    for (Local i = 0; i < size_; ++i) {
      Vertex& v = vertex_[i];
      const std::span<Local> all = list_of(v);
      v.length = 0;
      for (const Local j : all) {
        if (std::exchange(seen_[j], i) != i) links_[v.first + v.length++] = j;
      }
      v.last_merged = i;
      v.degree = v.length;
      if (v.length > dense) dense_.push_back(i);
    }
    for (const Local i : dense_) vertex_[i].weight = 0;
    for (Local i = size_; i-- > 0;) {
      if (vertex_[i].weight > 0) enlist(i);
    }
    left_ = size_ - static_cast<Local>(dense_.size());
    stamp_ = size_;
  }

  CONJURE_HOT EliminationOrder finish(const std::function<bool(const FactorCounts&)>& is_too_much) && {
    const auto dense = static_cast<double>(dense_.size());
    for (Local widest = 0; left_ > 0;) {
      while (first_of_degree_[least_degree_] == none) ++least_degree_;
      const Local pivot = first_of_degree_[least_degree_];
      eliminate(pivot);
      const Vertex& element = vertex_[pivot];
      counts_ = with_columns(element.eliminated, element.degree + dense);
      if (element.degree <= widest && pivots_.size() % 1024 != 0) continue;
      widest = greater(widest, element.degree);
      const FactorCounts least = with_columns(element.degree + dense, 0);  // its clique is yet to come
      if (is_too_much(least)) return {{}, least};
    }
    counts_ = with_columns(dense, 0);
    return {is_too_much(counts_) ? HostArray<Local>() : postorder(), counts_};
  }

 private:
  static constexpr Local none = -1;

  struct Vertex {
    Index first = 0;       // in `links_` its elements and then its variables; or in `members_` an element's
    Local length = 0;      // of that list
    Local elements = 0;    // in it
    Local weight = 1;      // 0 unless it is a variable
    Local degree = 0;      // a bound on the weight of its neighbours; of an element, that of its members
    Local pivot = none;    // the last one whose element has it as a member, or has met this element
    Local outside = 0;     // the weight of this element's members that are none of that one's
    Local parent = none;   // the element that has absorbed this one
    Local eliminated = 0;  // the weight that went with this pivot
    Local before = none;   // in the list of its degree, like the next
    Local after = none;
    Local next_merged = none;
    Local last_merged = none;
  };

  std::span<Local> list_of(const Vertex& v) {
    return {links_.data() + v.first, static_cast<std::size_t>(v.length)};
  }
  std::span<Local> elements_of(const Vertex& v) {
    return list_of(v).first(static_cast<std::size_t>(v.elements));
  }
  std::span<Local> variables_of(const Vertex& v) {
    return list_of(v).subspan(static_cast<std::size_t>(v.elements));
  }

  /// With so many more, which are dense among themselves, and have so many entries below that block.
  FactorCounts with_columns(double count, double below) const {
    const double longest = below + count;
    return {counts_.entries + count * (below + (count + 1) / 2),
            counts_.flops + (longest * longest * longest - below * below * below) / 3};
  }

  void enlist(Local i) {
    Vertex& v = vertex_[i];
    v.before = none;
    v.after = std::exchange(first_of_degree_[v.degree], i);
    if (v.after != none) vertex_[v.after].before = i;
    least_degree_ = lesser(least_degree_, v.degree);
  }

  void delist(const Vertex& v) {
    (v.before != none ? vertex_[v.before].after : first_of_degree_[v.degree]) = v.after;
    if (v.after != none) vertex_[v.after].before = v.before;
  }

  /// Returns the weight that the second had.
  Local merge(Vertex& into, Local i) {
    vertex_[std::exchange(into.last_merged, vertex_[i].last_merged)].next_merged = i;
    return std::exchange(vertex_[i].weight, 0);
  }

  CONJURE_HOT void eliminate(Local pivot) {
    Vertex& p = vertex_[pivot];
    pivots_.push_back(pivot);
    delist(p);
    p.eliminated = std::exchange(p.weight, 0);
    gather_clique(pivot);
    for (const Local i : clique_) {
      for (const Local e : elements_of(vertex_[i])) {
        Vertex& element = vertex_[e];
        if (std::exchange(element.pivot, pivot) != pivot) element.outside = element.degree;
        element.outside -= vertex_[i].weight;
      }
    }
    hashed_.clear();
    for (const Local i : clique_) prune(i, pivot);
    merge_twins();

    left_ -= p.eliminated;
    p.first = std::ssize(members_);
    p.length = 0;
    for (const Local i : clique_) {
      Vertex& v = vertex_[i];
      if (v.weight == 0) continue;
      v.degree = lesser(v.degree + p.degree, left_) - v.weight;
      enlist(i);
      members_.push_back(i);
      ++p.length;
    }
  }

  /// The pivot's neighbours. Its elements are absorbed.
  void gather_clique(Local pivot) {
    Vertex& p = vertex_[pivot];
    clique_.clear();
    p.degree = 0;
    const auto take = [&](Local i) {
      Vertex& v = vertex_[i];
      if (v.weight == 0 || std::exchange(v.pivot, pivot) == pivot) return;
      delist(v);
      clique_.push_back(i);
      p.degree += v.weight;
    };
    for (const Local e : elements_of(p)) {
      Vertex& element = vertex_[e];
      if (element.parent != none) continue;
      element.parent = pivot;
      for (Index k = 0; k < element.length; ++k) take(members_[element.first + k]);
    }
    for (const Local i : variables_of(p)) take(i);
  }

  /// Replaces what the new element covers in a member's list by that element. A member with no other
  /// neighbours goes with the pivot.
  void prune(Local i, Local pivot) {
    Vertex& v = vertex_[i];
    Local* const list = links_.data() + v.first;
    Local kept = 0;
    Index degree = 0;
    Index hash = 0;
    for (const Local e : elements_of(v)) {
      Vertex& element = vertex_[e];
      if (element.parent == none && element.outside == 0) element.parent = pivot;
      if (element.parent != none) continue;
      degree += element.outside;
      hash += list[kept++] = e;
    }
    const Local elements = kept;
    for (const Local j : variables_of(v)) {
      if (vertex_[j].weight == 0 || vertex_[j].pivot == pivot) continue;
      degree += vertex_[j].weight;
      hash += list[kept++] = j;
    }
    if (kept == 0) {
      Vertex& p = vertex_[pivot];
      p.degree -= v.weight;
      p.eliminated += merge(p, i);
      return;
    }
    // It has lost the pivot or one of that one's elements, so there is room.
    list[kept] = list[elements];
    list[elements] = pivot;
    v.elements = elements + 1;
    v.length = kept + 1;
    v.degree = static_cast<Local>(lesser<Index>(v.degree, degree));
    hashed_.emplace_back(hash, i);
  }

  void merge_twins() {
    std::sort(hashed_.begin(), hashed_.end());
    for (auto one = hashed_.begin(); one != hashed_.end(); ++one) {
      Vertex& v = vertex_[one->second];
      if (v.weight == 0 || one + 1 == hashed_.end() || one[1].first != one->first) continue;
      ++stamp_;
      for (const Local j : list_of(v)) seen_[j] = stamp_;
      for (auto other = one + 1; other != hashed_.end() && other->first == one->first; ++other) {
        const Vertex& twin = vertex_[other->second];
        if (twin.weight > 0 && twin.length == v.length &&
            std::ranges::all_of(list_of(twin), [&](Local j) { return seen_[j] == stamp_; }))
          v.weight += merge(v, other->second);
      }
    }
  }

  /// Each element comes right after those that it has absorbed, which keeps the factors' dense blocks
  /// together.
  HostArray<Local> postorder() const {
    HostArray<Local> room(size_,
                          0);  // first the weight of an element's subtree, and then where its free places end
    for (const Local e : pivots_) {
      room[e] += vertex_[e].eliminated;
      if (vertex_[e].parent != none) room[vertex_[e].parent] += room[e];
    }
    HostArray<Local> order(size_, 0);
    Local of_roots = size_ - static_cast<Local>(dense_.size());
    std::copy(dense_.begin(), dense_.end(), order.begin() + of_roots);
    for (auto e = pivots_.rbegin(); e != pivots_.rend(); ++e) {
      const Vertex& element = vertex_[*e];
      Local& end = element.parent != none ? room[element.parent] : of_roots;
      Local place = end - element.eliminated;
      end -= std::exchange(room[*e], place);
      for (Local i = *e; i != none; i = vertex_[i].next_merged) order[place++] = i;
    }
    return order;
  }

  Local size_;
  HostArray<Vertex> vertex_;
  HostArray<Local> links_;
  HostArray<Local> members_;
  HostArray<Local> first_of_degree_;
  HostArray<Index> seen_;
  Index stamp_ = 0;
  Local least_degree_ = 0;
  Local left_ = 0;           // the weight of all variables
  HostArray<Local> dense_;   // rows, which stay out of the graph and come last
  HostArray<Local> pivots_;  // so far
  HostArray<Local> clique_;  // of the present one
  std::vector<std::pair<Index, Local>> hashed_;
  FactorCounts counts_;
};

}  // namespace conjure::detail
