// Enough JSON for the vector files. Escapes stay as they are written.
#pragma once

#include <istream>
#include <vector>

#include "check.hpp"

namespace pixveil::test {

struct Json {
  std::string name;  // within an object
  std::string text;  // of a string, a number or a literal
  std::vector<Json> items;

  explicit Json(std::istream& in) {
    char c = 0;
    CHECK(bool(in >> c));
    if (c == '"') {
      while (in.get(c) && c != '"') {
        text += c;
        if (c == '\\' && in.get(c)) text += c;
      }
    } else if (c == '[' || c == '{') {
      const bool object = c == '{';
      while ((in >> std::ws).peek() != (object ? '}' : ']')) {
        const std::string key = object ? Json(in).text : "";
        if (object) CHECK(in >> c && c == ':');
        items.emplace_back(in).name = key;
        if ((in >> std::ws).peek() == ',') in.get();
      }
      in.get();
    } else {
      for (text = c; std::isalnum(in.peek()) && in.get(c);) text += c;
    }
  }

  const Json* find(const std::string& key) const {
    for (const Json& item : items) {
      if (item.name == key) return &item;
    }
    return nullptr;
  }

  const Json& operator[](const std::string& key) const {
    const Json* const item = find(key);
    CHECK(item != nullptr);
    return *item;
  }
};

}  // namespace pixveil::test
