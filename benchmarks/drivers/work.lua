-- Calls, tables, sorting and strings. Each result is checked against one that is known.

local function fibonacci(n)
  return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2)
end
assert(fibonacci(28) == 317811)

local is_composite, primes = {}, 0
for n = 2, 200000 do
  if not is_composite[n] then
    primes = primes + 1
    for multiple = n * n, 200000, n do is_composite[multiple] = true end
  end
end
assert(primes == 17984)

local numbers = {}
for n = 1, 50020 do numbers[n] = n * 7919 % 50021 end -- A permutation, since 50021 is prime.
table.sort(numbers)
for n = 1, 50020 do assert(numbers[n] == n) end

local words = {}
for n = 1, 30000 do words[n] = string.format("word%d", n) end
local sum = 0
for digits in table.concat(words, " "):gsub("word", ""):gmatch("%d+") do sum = sum + digits end
assert(sum == 30000 * 30001 // 2)
