// A second translation unit beside example.cpp. Its checks run before main.
#include <cassert>
#include <sstream>

#include "registry.h"

static const bool Checked = [] {
  using mlgo::Advisor;
  auto &Registry = mlgo::Registry::get();
  assert((Registry.names(Advisor::Inliner) == std::vector<std::string>{"3-features", "trained"}));
  assert(!Registry.create(Advisor::Inliner, "evict") && !Registry.create(Advisor::Inliner, "?"));

  mlgo::m3_features_policy::Wrapper Small;
  assert(Small.LookupArgIndex("feed_unknown") == -1 && Small.LookupResultIndex("fetch_x") == -1);
  Small.set_cost_estimate(-100);
  assert(Small.decide() == 1 && Small.get_cost_estimate() == -100);
  std::ostringstream Text;
  Small.dump(Text);
  assert(Text.str().find("cost_estimate: -100") != std::string::npos);

  // What EmitCModelRunner does with the generated class.
  mlgo::m3_features_policy::Model Raw{};
  *reinterpret_cast<int64_t *>(Raw.reflectionMap.at("cost_estimate")) = 500;
  assert(Raw() == 0);

  mlgo::evict_policy::Wrapper Evict;
  std::string Why;
  assert(!Evict.verify(&Why) && Why == "mask allows no slot");
  Evict.set_mask({0, 1});
  assert(Evict.verify() && Evict.decide() == 1);
  Evict.set_max_stage({99});
  assert(!Evict.verify(&Why) && Why.find("max_stage") == 0);
  Evict.set_max_stage({});
  Evict.set_use_def_density({NAN});
  assert(!Evict.verify(&Why) && Why == "use_def_density is not finite");
  return true;
}();
