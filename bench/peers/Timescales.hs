-- The ten Timescales properties for Copilot, as counters and delay lines: its own metric
-- operators cost more as the bound grows.  Usage: runghc Timescales.hs NAME A B [NAME A B ...]
module Main (main) where

import Copilot.Compile.C99 (compile)
import Language.Copilot hiding (since)
import System.Environment (getArgs)
import Prelude hiding (not, (&&), (++), (<), (<=), (||))
import qualified Prelude

p, q, r, s :: Stream Bool
p = extern "p" Nothing
q = extern "q" Nothing
r = extern "r" Nothing
s = extern "s" Nothing

-- Steps since x last held.
age :: Stream Bool -> Stream Int32
age x = steps where steps = mux x 0 (([1000000000] ++ steps) + 1)

since :: Stream Bool -> Stream Bool -> Stream Bool
since x y = holds where holds = y || (x && ([False] ++ holds))

formula :: String -> Int -> Int -> Stream Bool
formula name a b = case name of
  "AbsentAQ" -> recently q ==> since (not p) q
  "AbsentBR" -> r ==> not (recently p)
  "AbsentBQR" -> closes ==> boundedSince (not p) q
  "AlwaysAQ" -> recently q ==> since p q
  "AlwaysBR" -> r ==> not (recently (not p))
  "AlwaysBQR" -> closes ==> boundedSince p q
  "RecurGLB" -> recently p
  "RecurBQR" -> closes ==> since (recently (p || q)) q
  "RespondGLB" -> responds
  "RespondBQR" -> closes ==> since responds q
  _ -> error ("there is no property " Prelude.++ name)
  where
    recently x = age x <= fromIntegral b
    delayedAge x = age (replicate a False ++ x) + fromIntegral a
    boundedSince x y = let steps = delayedAge y in steps <= fromIntegral b && steps <= age (not x)
    closes = r && not q && since true q
    -- Steps since the oldest unanswered p, or negative.
    waiting = mux (s || waited < 0) (mux p 0 (-1)) (waited + 1) :: Stream Int32
    waited = [-1] ++ waiting
    responds = (s ==> (delayedAge p <= fromIntegral b)) && waiting < fromIntegral b

main :: IO ()
main = getArgs >>= generate
  where
    generate (name : a : b : rest) = do
      -- A trigger that always fires spares the monitor a branch.
      spec <- reify (trigger "verdict" true [arg (formula name (read a) (read b))])
      compile (concat [name, "_", b]) spec
      generate rest
    generate _ = return ()
