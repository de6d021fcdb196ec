-- The pace of calls to one provider, and a line of runs that wait for it. See rate_limits.py.

local pace_key, line_key, runs_key, owners_key, lapses_key, lines_key = unpack(KEYS)

-- The rate is cut at each refusal, and doubles while there is none. Rates are calls a second.
local CUT, DOUBLING_SECONDS, LIFTED_AFTER_SECONDS = 0.7, 10, 120
local LEAST_FIRST_RATE, LEAST_RATE = 1, 0.2
-- The first rate is a guess from the calls of about this many seconds.
local RECENT_SECONDS = 10
-- Without a Retry-After the pause doubles, for as long as the first call after it is refused too.
local FIRST_PAUSE, LONGEST_PAUSE = 1, 30
-- A call that is less late than this does not delay the ones after it.
local SLACK_SECONDS = 0.05
-- A run loses its place when it is expected, and has not asked for this long.
local LAPSE_SECONDS = 10
-- How far into a line anything looks.
local FRONT = 100
local KEPT_SECONDS = 7200

local time = redis.call('TIME')
local now = tonumber(time[1]) + tonumber(time[2]) / 1e6

local function load(key, state)
  local stored = redis.call('GET', key)
  stored = stored and cjson.decode(stored)
  -- What was written before the clock went back would hold everyone up until it had caught up.
  return stored and stored.at <= now + 1 and stored or state
end

local function save(key, state)
  state.at = now
  redis.call('SET', key, cjson.encode(state), 'EX', KEPT_SECONDS)
end

local pace = load(pace_key, {at = now, calls = 0, recent = 0, next = 0, resumes_at = 0, cut_at_call = 0})
local line = load(line_key, {next = 0, gap = 0, turn = 0})
pace.recent = pace.recent * math.exp((pace.at - now) / RECENT_SECONDS)
if now > pace.resumes_at + LIFTED_AFTER_SECONDS then
  pace.rate = nil
end

local function rate()
  return pace.rate and pace.rate * 2 ^ (math.max(now - pace.resumes_at, 0) / DOUBLING_SECONDS)
end

local function provider_gap()
  return pace.rate and 1 / rate() or 0
end

local function wait_behind(ahead)
  return math.max(pace.next, line.next) + ahead * math.max(provider_gap(), line.gap) - now
end

-- A ticket is "owner:run". Run ids sort by age, so an owner's tickets are one range, oldest first.

local function owner_of(ticket)
  return string.match(ticket, '^[^:]+')
end

local function count_of(owner)
  return redis.call('ZLEXCOUNT', runs_key, '[' .. owner .. ':', '(' .. owner .. ';')
end

local function count_ahead_of(ticket)
  local own = owner_of(ticket)
  local rounds = redis.call('ZLEXCOUNT', runs_key, '[' .. own .. ':', '(' .. ticket) + 1
  local ahead = 0
  for _, owner in ipairs(redis.call('ZRANGE', owners_key, 0, FRONT)) do
    if owner == own then
      rounds = rounds - 1
    end
    ahead = ahead + math.min(count_of(owner), rounds)
  end
  return ahead
end

local function send_to_the_back(owner)
  line.turn = line.turn + 1
  redis.call('ZADD', owners_key, line.turn, owner)
end

local function remove(ticket)
  redis.call('ZREM', runs_key, ticket)
  redis.call('ZREM', lapses_key, ticket)
  if count_of(owner_of(ticket)) == 0 then
    redis.call('ZREM', owners_key, owner_of(ticket))
  end
end

local function remove_lapsed()
  for _, ticket in ipairs(redis.call('ZRANGEBYSCORE', lapses_key, '-inf', now)) do
    remove(ticket)
  end
end

local function after(due, gap)
  return gap > 0 and (now - due < SLACK_SECONDS and due or now) + gap or 0
end

local commands = {}

function commands.ask(name, ticket, own_gap, patience, takes)
  local owner = owner_of(ticket)
  line.gap = tonumber(own_gap)
  line.next = math.min(line.next, now + line.gap)
  remove_lapsed()
  if not redis.call('ZSCORE', owners_key, owner) then
    send_to_the_back(owner)
  end
  redis.call('ZADD', runs_key, 0, ticket)

  local ahead = count_ahead_of(ticket)
  local wait, is_refusing = wait_behind(ahead), pace.next > line.next and provider_gap() > 0
  if wait <= 0 and takes == '1' then
    send_to_the_back(owner)
    remove(ticket)
    pace.calls, pace.recent = pace.calls + 1, pace.recent + 1
    pace.next, line.next = after(pace.next, provider_gap()), after(line.next, line.gap)
    save(pace_key, pace)
  else
    if wait > tonumber(patience) then
      redis.call('ZREM', lapses_key, ticket)
    else
      redis.call('ZADD', lapses_key, now + LAPSE_SECONDS, ticket)
    end
    redis.call('SADD', lines_key, name)
    for _, key in ipairs({runs_key, owners_key, lapses_key}) do
      redis.call('EXPIRE', key, KEPT_SECONDS)
    end
  end
  save(line_key, line)
  return {wait = math.max(wait, 0), call = pace.calls, is_refusing = is_refusing}
end

function commands.refused(_, call, retry_after)
  call, retry_after = tonumber(call), tonumber(retry_after)
  -- Calls that were in flight together are refused together, and count as one refusal.
  if not pace.rate or call > pace.cut_at_call then
    if pace.rate and call == pace.cut_at_call + 1 then
      -- It came straight after a pause, so the pause was too short and the rate is not to blame.
      pace.pause = math.min(pace.pause * 2, LONGEST_PAUSE)
    else
      pace.pause = FIRST_PAUSE
      pace.rate = pace.rate and math.max(rate() * CUT, LEAST_RATE)
        or math.max(pace.recent / RECENT_SECONDS * CUT, LEAST_FIRST_RATE)
    end
    pace.cut_at_call = pace.calls
    retry_after = retry_after > 0 and retry_after or pace.pause
  end
  pace.resumes_at = math.max(pace.resumes_at, now + retry_after)
  pace.next = math.max(pace.next, pace.resumes_at)
  save(pace_key, pace)
  return true
end

function commands.leave(_, ...)
  for _, ticket in ipairs({...}) do
    remove(ticket)
  end
  return true
end

function commands.front(name, notice)
  remove_lapsed()
  local owners, tickets = redis.call('ZRANGE', owners_key, 0, FRONT - 1), {}
  if #owners == 0 then
    redis.call('SREM', lines_key, name)
    return false
  end
  local rounds, of_owners, due = math.ceil(FRONT / #owners), {}, 0
  for place, owner in ipairs(owners) do
    of_owners[place] =
      redis.call('ZRANGEBYLEX', runs_key, '[' .. owner .. ':', '(' .. owner .. ';', 'LIMIT', 0, rounds)
  end
  for round = 1, rounds do
    for _, own in ipairs(of_owners) do
      if own[round] and wait_behind(#tickets) <= tonumber(notice) then
        redis.call('ZADD', lapses_key, 'NX', now + LAPSE_SECONDS, own[round])
        due = due + 1
      end
      tickets[#tickets + 1] = own[round]
    end
  end
  redis.call('EXPIRE', lapses_key, KEPT_SECONDS)
  return {tickets = tickets, due = due}
end

return cjson.encode(commands[ARGV[1]](unpack(ARGV, 2)))
