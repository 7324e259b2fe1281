/-
The gate for Lean: replay a compiled file in the kernel, compare its statements with the original's, and list the axioms.
It imports little, because loading imports is most of what it costs.
-/
import Lean.Data.Json
import Lean.Replay
import Lean.Util.FoldConsts
import Lean.Util.Path
open Lean

namespace AbduceGate

def field (α) [FromJson α] (request : Json) (key : String) : IO α := IO.ofExcept (request.getObjValAs? α key)

def plainName (name : Name) : String := toString ((privateToUserName? name).getD name)

def isOwn (env : Environment) (name : Name) : Bool :=
  match env.getModuleIdxFor? name with
  | none => true
  | some index => ![`Init, `Std, `Lean, `Batteries, `Mathlib].contains env.header.moduleNames[index.toNat]!.getRoot

def readConstants (file : System.FilePath) : IO (Array Import × Std.HashMap Name ConstantInfo) := do
  let parts ← #[file, file.addExtension "server", file.addExtension "private"].filterM (·.pathExists)
  let some (data, _) := (← readModuleDataParts parts).back? | throw (IO.userError "nothing was compiled")
  return (data.imports, .ofArray (data.constNames.zip data.constants))

/-- Every constant that can be reached from these, by the given step. -/
partial def reach (step : Name → Array Name) (roots : Array Name) (seen : NameSet := {}) : NameSet :=
  roots.foldl (fun seen name => if seen.contains name then seen else reach step (step name) (seen.insert name)) seen

def audit (request : Json) : IO Json := do
  let (imports, original) ← readConstants (← field String request "original")
  let (newImports, candidate) ← readConstants (← field String request "candidate")
  unless imports.map (·.module) == newImports.map (·.module) do throw (IO.userError "the imports differ")
  for (name, _) in original do
    -- Lean names its auxiliary constants after a declaration, and makes them where they are first needed.
    unless candidate.contains name || name.isInternalDetail || original.contains name.getPrefix do
      throw (IO.userError s!"{name} is no longer declared")
  let env ← (← importModules imports {}).replay candidate
  let find (name : Name) := env.toKernelEnv.find? name
  let meaning (info : ConstantInfo) : Array Expr := match info with
    | .defnInfo { value, .. } | .opaqueInfo { value, .. } => #[info.type, value]
    | .inductInfo value => #[info.type] ++ value.ctors.toArray.map mkConst
    | _ => #[info.type]
  let byName (constants : Std.HashMap Name ConstantInfo) : Std.HashMap String ConstantInfo :=
    constants.fold (fun found name info => found.insertIfNew (plainName name) info) {}
  let (oldNames, newNames) := (byName original, byName candidate)
  let claims ← (← field (Array (String × String)) request "claims").mapM fun (statement, proof) => do
    let (some before, some after, some proof) := (oldNames[statement]?, newNames[statement]?, newNames[proof]?)
      | throw (IO.userError s!"{statement} is no longer declared")
    return (before, after, proof)
  let uses (name : Name) := ((find name).map (·.getUsedConstantsAsSet.toArray)).getD #[]
  let isAxiom (name : Name) := (find name).any (·.isAxiom)
  -- The proofs share most of the library. Each is followed alone only if together they need an unusual axiom.
  let allowed ← field (Array String) request "allowed"
  let together := (reach uses (claims.map (·.2.2.name))).toArray
  let usual := together.all fun name => !isAxiom name || allowed.contains (toString name)
  toJson <$> claims.mapM fun (before, after, proof) => do
    let below := reach (fun name => ((original[name]?.map meaning).getD #[]).flatMap (·.getUsedConstants))
      before.type.getUsedConstants
    let same := before.type == after.type && before.levelParams == after.levelParams && (find proof.name).isSome &&
      below.all fun name => original[name]?.map meaning == candidate[name]?.map meaning
    let all := if usual then #[] else (reach uses #[proof.name]).toArray
    let axioms := all.filter isAxiom
    let declared := axioms.filter fun name => !name.isInternalDetail &&
      if candidate.contains name then original[name]?.any fun old => old.isAxiom && old.type == candidate[name]!.type
      else isOwn env name
    let admitted := if axioms.contains ``sorryAx then all.filter (uses · |>.contains ``sorryAx) else #[]
    return json% { same: $same, axioms: $(axioms.map plainName), declared: $(declared.map plainName),
      admitted: $(admitted.map plainName) }

/-- Answer each line of JSON on standard input with a line on standard output. -/
def respond (answer : Json → IO Json) : IO Unit := do
  initSearchPath (← findSysroot)
  let (input, output) := (← IO.getStdin, ← IO.getStdout)
  repeat
    let line ← input.getLine
    if line.isEmpty then IO.Process.exit 0
    let reply ← try
        pure (json% { value: $(← answer (← IO.ofExcept (Json.parse line))) })
      catch error => pure (json% { error: $(toString error) })
    output.putStr s!"\n{reply.compress}\n\x04"
    output.flush

def serve : IO Unit := respond audit

end AbduceGate
