#include "report.hpp"

int main() {
  const conjure::Host host(2);
  std::cout << "threads: " << host.threads() << "\n";
  report("host", host);
#ifdef WITH_CUDA
  report_from_nvcc(host);
#endif
}
