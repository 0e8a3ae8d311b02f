// The baseline: the textbook's Jacobi CG, a cuSPARSE or cuBLAS call for each line, with its scalars on the
// host.
#pragma once

#include <cublas_v2.h>
#include <cusparse.h>

#include <conjure/conjure.hpp>
#include <conjure/cuda.cuh>

namespace benchmark {

class VendorCg {
  using Vector = conjure::Vector<double, conjure::Cuda>;

 public:
  /// Borrows the matrix's arrays, which must have 32-bit offsets.
  explicit VendorCg(const conjure::Csr<double, conjure::Cuda>& a) : a_(a), n_(static_cast<int>(a.rows())) {
    const auto csr =
        conjure::detail::Internals::of(a)->storage.to_csr(a.space(), conjure::detail::Export::everything);
    create(sparse_, cusparseCreate);
    create(blas_, cublasCreate);
    create(matrix_, [&](cusparseSpMatDescr_t* made) {
      return cusparseCreateCsr(made, n_, n_, a.nonzeros(), csr.offsets.narrow.data(), csr.column.data(),
                               csr.value.data(), CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                               CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F);
    });
    create(in_,
           [&](cusparseDnVecDescr_t* made) { return cusparseCreateDnVec(made, n_, p_.data(), CUDA_R_64F); });
    create(out_,
           [&](cusparseDnVecDescr_t* made) { return cusparseCreateDnVec(made, n_, q_.data(), CUDA_R_64F); });
    std::size_t bytes = 0;
    spmv(cusparseSpMV_bufferSize, &bytes);
    scratch_ = a.space().allocate(static_cast<conjure::Index>(bytes));
    spmv(cusparseSpMV_preprocess, scratch_.get());
    conjure::Jacobi(a).apply(Vector(a.space(), n_, 1), inverse_diagonal_);
  }

  Vector& input() { return p_; }
  const Vector& output() const { return q_; }
  void multiply() { spmv(cusparseSpMV, scratch_.get()); }

  /// From x = 0. The norm is computed as a stopping test would, but the count is the caller's.
  void solve(const Vector& b, Vector& x, conjure::Index iterations) {
    x.fill(0);
    p_.fill(0);
    r_.assign(b);
    double last_rz = 1;
    for (conjure::Index k = 0; k < iterations; ++k) {
      check(cublasDdgmm(blas_.get(), CUBLAS_SIDE_LEFT, n_, 1, r_.data(), n_, inverse_diagonal_.data(), 1,
                        z_.data(), n_));
      const double rz = dot(r_, z_);
      const double beta = rz / std::exchange(last_rz, rz);
      check(cublasDgeam(blas_.get(), CUBLAS_OP_N, CUBLAS_OP_N, n_, 1, &beta, p_.data(), n_, &one, z_.data(),
                        n_, p_.data(), n_));
      multiply();
      const double alpha = rz / dot(p_, q_);
      add(alpha, p_, x);
      add(-alpha, q_, r_);
      dot(r_, r_);
    }
  }

 private:
  template <class Handle, auto destroy>
  using Owner = conjure::detail::CudaOwner<Handle, destroy>;

  static constexpr double one = 1;
  static constexpr double zero = 0;

  static void check(int status) {
    if (status != 0) conjure::detail::fail("cuSPARSE or cuBLAS failed with status ", status);
  }

  template <class Owned, class Create>
  static void create(Owned& owner, const Create& make) {
    typename Owned::pointer handle = nullptr;
    check(make(&handle));
    owner.reset(handle);
  }

  template <class Call, class Last>
  void spmv(const Call& call, Last last) {
    check(call(sparse_.get(), CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix_.get(), in_.get(), &zero,
               out_.get(), CUDA_R_64F, CUSPARSE_SPMV_ALG_DEFAULT, last));
  }

  double dot(const Vector& u, const Vector& v) {
    double result = 0;
    check(cublasDdot(blas_.get(), n_, u.data(), 1, v.data(), 1, &result));
    return result;
  }

  void add(double factor, const Vector& u, Vector& to) {
    check(cublasDaxpy(blas_.get(), n_, &factor, u.data(), 1, to.data(), 1));
  }

  const conjure::Csr<double, conjure::Cuda>& a_;
  int n_;
  Vector r_{a_.space(), n_};
  Vector z_{a_.space(), n_};
  Vector p_{a_.space(), n_};
  Vector q_{a_.space(), n_};
  Vector inverse_diagonal_{a_.space(), n_};
  Owner<cusparseHandle_t, cusparseDestroy> sparse_;
  Owner<cublasHandle_t, cublasDestroy> blas_;
  Owner<cusparseSpMatDescr_t, cusparseDestroySpMat> matrix_;
  Owner<cusparseDnVecDescr_t, cusparseDestroyDnVec> in_;
  Owner<cusparseDnVecDescr_t, cusparseDestroyDnVec> out_;
  std::shared_ptr<void> scratch_;
};

}  // namespace benchmark
