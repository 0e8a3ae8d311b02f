// Outside files, found through the environment variable CONJURE_TEST_DATA. Tag their test cases "[data]".
#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace test {

inline std::filesystem::path data_folder() {
  const char* folder = std::getenv("CONJURE_TEST_DATA");
  if (folder == nullptr) throw std::runtime_error("CONJURE_TEST_DATA is not set");
  return folder;
}

/// The rows of FOLDER/manifest.tsv, by column name. Never empty, so that a loop over them tests something.
inline std::vector<std::map<std::string, std::string>> manifest(const std::string& folder) {
  const auto path = data_folder() / folder / "manifest.tsv";
  std::ifstream file(path);
  std::string heading;
  std::getline(file, heading);

  std::vector<std::map<std::string, std::string>> rows;
  for (std::string line; std::getline(file, line);) {
    std::istringstream names(heading);
    std::istringstream cells(line);
    auto& row = rows.emplace_back();
    for (std::string name; std::getline(names, name, '\t');) std::getline(cells, row[name], '\t');
  }
  if (rows.empty()) throw std::runtime_error(path.string() + " is missing or empty");
  return rows;
}

}  // namespace test
