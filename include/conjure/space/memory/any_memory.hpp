// A space's memory behind one type, for code that only moves arrays and so is compiled once for all spaces.
#pragma once

#include <memory>

#include "conjure/space/execution_space.hpp"
#include "conjure/space/memory/arena.hpp"

namespace conjure::detail {

/// A space that is one of several devices of a node, such as a GPU.
template <class Space>
concept HasDevices = requires { Space::identities(); };

/// The operations are those of a space.
class AnyMemory {
 public:
  template <class Space>
    requires(!std::same_as<Space, AnyMemory> && ExecutionSpace<Space>)
  explicit AnyMemory(const Space& space)
      : model_(std::make_shared<std::conditional_t<HasDevices<Space>, DeviceModel<Space>, Model<Space>>>(
            space)) {}

  Ledger& ledger() const { return model_->ledger(); }
  bool holds(const void* pointer) const { return model_->holds(pointer); }
  std::shared_ptr<void> allocate(Index bytes) const { return model_->allocate(bytes); }
  void copy(void* to, const void* from, Index bytes) const { model_->copy(to, from, bytes); }
  void upload(void* to, const void* from, Index bytes) const { model_->upload(to, from, bytes); }
  /// The host's memory is in use until `synchronize`, after this and the next.
  void begin_upload(void* to, const void* from, Index bytes) const { model_->begin_upload(to, from, bytes); }
  void begin_download(void* to, const void* from, Index bytes) const {
    model_->begin_download(to, from, bytes);
  }
  void download(void* to, const void* from, Index bytes) const { model_->download(to, from, bytes); }
  void synchronize() const { model_->synchronize(); }

  /// Makes copies from and to host memory faster, where that is possible, while the result lives.
  std::shared_ptr<void> pin(void* memory, Index bytes) const { return model_->pin(memory, bytes); }

  /// Freed memory serves later arrays, and goes back to the system only when the result has gone.
  std::shared_ptr<void> open_arena() const { return model_->open_arena(); }

  /// The caller must know which space it is.
  template <ExecutionSpace Space>
  const Space& as() const {
    return static_cast<const Model<Space>&>(*model_).space;
  }

 private:
  struct Erased : Immovable {
    virtual ~Erased() = default;
    virtual Ledger& ledger() const = 0;
    virtual bool holds(const void* pointer) const = 0;
    virtual std::shared_ptr<void> allocate(Index bytes) const = 0;
    virtual void copy(void* to, const void* from, Index bytes) const = 0;
    virtual void upload(void* to, const void* from, Index bytes) const = 0;
    virtual void begin_upload(void* to, const void* from, Index bytes) const { upload(to, from, bytes); }
    virtual void begin_download(void* to, const void* from, Index bytes) const { download(to, from, bytes); }
    virtual void download(void* to, const void* from, Index bytes) const = 0;
    virtual void synchronize() const = 0;
    virtual std::shared_ptr<void> open_arena() const = 0;
    virtual std::shared_ptr<void> pin(void* /*memory*/, Index /*bytes*/) const { return {}; }
  };

  template <class Space>
  struct Model : Erased {
    Space space;

    explicit Model(const Space& given) : space(given) {}
    Ledger& ledger() const override { return space.ledger(); }
    bool holds(const void* pointer) const override { return space.holds(pointer); }
    std::shared_ptr<void> allocate(Index bytes) const override { return space.allocate(bytes); }
    void copy(void* to, const void* from, Index bytes) const override { space.copy(to, from, bytes); }
    void upload(void* to, const void* from, Index bytes) const override { space.upload(to, from, bytes); }
    void download(void* to, const void* from, Index bytes) const override { space.download(to, from, bytes); }
    void synchronize() const override { space.synchronize(); }
    std::shared_ptr<void> open_arena() const override { return detail::open_arena(space); }
  };

  template <class Space>
  struct DeviceModel final : Model<Space> {
    using Model<Space>::Model;
    using Model<Space>::space;

    void begin_upload(void* to, const void* from, Index bytes) const override {
      space.begin_upload(to, from, bytes);
    }
    void begin_download(void* to, const void* from, Index bytes) const override {
      space.begin_download(to, from, bytes);
    }
    std::shared_ptr<void> pin(void* memory, Index bytes) const override { return space.pin(memory, bytes); }
  };

  std::shared_ptr<const Erased> model_;
};

}  // namespace conjure::detail
