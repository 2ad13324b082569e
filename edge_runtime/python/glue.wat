;; What has to happen below Python: running a program with no frame of ours beneath it, and the few
;; functions of CPython that we wrap. `layout.py` names the offsets into the shared memory.
(module
  (import "python" "memory" (memory 0))
  (import "layout" "shared" (global $shared i32))
  (import "layout" "errno" (global $errno i32))

  (import "host" "write" (func $host_write (param i32 i32 i32) (result i32)))
  (import "host" "linux_errno" (func $linux_errno (param i32) (result i32)))
  (import "host" "out_of_memory" (func $out_of_memory))
  (import "host" "out_of_stack" (func $out_of_stack))
  (import "host" "script_failed" (func $script_failed))

  (import "python" "malloc" (func $malloc (param i32) (result i32)))
  (import "python" "PyGILState_Ensure" (func $take_gil (result i32)))
  (import "python" "PyRun_SimpleString" (func $run_text (param i32) (result i32)))
  (import "python" "PyObject_CallNoArgs" (func $call (param i32) (result i32)))
  (import "python" "PyObject_CallOneArg" (func $call_with (param i32 i32) (result i32)))
  (import "python" "Py_DecRef" (func $release (param i32)))
  (import "python" "PyObject_Hash" (func $hash (param i32) (result i32)))
  (import "python" "PyErr_ExceptionMatches" (func $raised_is (param i32) (result i32)))
  (import "python" "PyErr_GetRaisedException" (func $take_raised (result i32)))
  (import "python" "PyErr_SetRaisedException" (func $set_raised (param i32)))
  (import "python" "PyFrame_GetBuiltins" (func $builtins_of (param i32) (result i32)))
  (import "python" "PyTraceBack_Here" (func $add_to_traceback (param i32) (result i32)))
  (import "python" "_PyErr_Format" (func $raise_formatted (param i32 i32 i32 i32) (result i32)))
  (import "python" "PyErr_SetFromErrnoWithFilenameObjects"
    (func $raise_errno (param i32 i32 i32) (result i32)))

  ;; At build time: run the Python in the scratch area.
  (func (export "script")
    (drop (call $take_gil))
    (if (call $run_text (i32.add (global.get $shared) (i32.const 64)))
      (then (call $script_failed))))

  ;; At build time: use up the heap's holes, so that a job's objects share a few new pages and do
  ;; not dirty hundreds of old ones.
  (func (export "fill_heap") (local $size i32) (local $top i32)
    (local.set $top (call $malloc (i32.const 0x80000)))
    (local.set $size (i32.const 0x10000))
    (loop $sizes
      (loop $holes (br_if $holes (i32.lt_u (call $malloc (local.get $size)) (local.get $top))))
      (local.set $size (i32.shr_u (local.get $size) (i32.const 2)))
      (br_if $sizes (local.get $size))))

  ;; `begin` returns the program as a function. If that raises, `fail` is called; then `finish`.
  (func (export "run") (local $program i32) (local $raised i32)
    (local.set $program (call $call (i32.load offset=0 (global.get $shared))))
    (if (local.get $program) (then (drop (call $call (local.get $program)))))
    (local.set $raised (call $take_raised))
    (call $release (local.get $program))
    (if (local.get $raised) (then
      (call $release (call $call_with (i32.load offset=4 (global.get $shared)) (local.get $raised)))
      (call $release (local.get $raised))))
    (drop (call $call (i32.load offset=8 (global.get $shared)))))

  ;; Every exception passes here once for each frame that it reaches, before any handler. Suspects
  ;; are shown to `inspect`, and the guest's own frames are left out of tracebacks.
  (func (export "PyTraceBack_Here") (param $frame i32) (result i32) (local $object i32)
    (if (call $raised_is (i32.load offset=16 (global.get $shared))) (then
      (local.set $object (call $take_raised))
      (call $release (call $call_with (i32.load offset=12 (global.get $shared)) (local.get $object)))
      (call $set_raised (local.get $object))))
    (call $release (local.tee $object (call $builtins_of (local.get $frame))))
    (if (result i32) (i32.eq (local.get $object) (i32.load offset=20 (global.get $shared)))
      (then (i32.const 0))
      (else (call $add_to_traceback (local.get $frame)))))

  ;; C code compares errno with WASI's numbers, and Python code with Linux's.
  (func (export "PyErr_SetFromErrnoWithFilenameObjects") (param i32 i32 i32) (result i32)
    (local $number i32)
    (local.set $number (i32.load (global.get $errno)))
    (i32.store (global.get $errno) (call $linux_errno (local.get $number)))
    (call $raise_errno (local.get 0) (local.get 1) (local.get 2))
    (i32.store (global.get $errno) (local.get $number)))

  (func (export "PyErr_NoMemory") (result i32)
    (call $out_of_memory)
    (unreachable))

  ;; When the C stack is full, `inspect` cannot run. The message begins "Stack ov".
  (func (export "_PyErr_Format") (param i32 i32) (param $format i32) (param i32) (result i32)
    (if (i64.eq (i64.load (local.get $format)) (i64.const 0x766f206b63617453))
      (then (call $out_of_stack)))
    (call $raise_formatted (local.get 0) (local.get 1) (local.get $format) (local.get 3)))

  ;; The low half of the hash that a tuple has with 64 bits, so that a set of points comes in the
  ;; container's order. It depends on the items' own hashes alone, so equal tuples stay equal keys.
  (func (export "tuple_hash") (param $tuple i32) (result i32)
    (local $size i32) (local $index i32) (local $item i32) (local $sum i64)
    (local.set $size (i32.load offset=8 (local.get $tuple)))
    (local.set $sum (i64.const 2870177450012600261))
    (loop $items
      (if (i32.lt_u (local.get $index) (local.get $size)) (then
        (local.set $item (call $hash (i32.load offset=16
          (i32.add (local.get $tuple) (i32.shl (local.get $index) (i32.const 2))))))
        (if (i32.eq (local.get $item) (i32.const -1)) (then (return (i32.const -1))))
        (local.set $sum (i64.add (local.get $sum) (i64.mul (i64.const 14029467366897019727)
          ;; The hash of None is positive with 64 bits.
          (select (i64.extend_i32_u (local.get $item)) (i64.extend_i32_s (local.get $item))
            (i32.eq (local.get $item) (i32.const 0xfca86420))))))
        (local.set $sum
          (i64.mul (i64.rotl (local.get $sum) (i64.const 31)) (i64.const 11400714785074694791)))
        (local.set $index (i32.add (local.get $index) (i32.const 1)))
        (br $items))))
    (local.set $item (i32.add (i32.wrap_i64 (local.get $sum))
      (i32.xor (local.get $size) (i32.wrap_i64
        (i64.xor (i64.const 2870177450012600261) (i64.const 3527539))))))
    (select (i32.const -2) (local.get $item) (i32.eq (local.get $item) (i32.const -1))))

  ;; A host call costs as much as fifty prints, so stdout gathers where the host can fetch it.
  (func (export "write") (param $fd i32) (param $data i32) (param $size i32) (result i32)
    (local $used i32)
    (local.set $used (i32.load offset=24 (global.get $shared)))
    (if (i32.or
          (i32.ne (local.get $fd) (i32.const 1))
          (i32.ge_u (local.get $size) (i32.sub (i32.const 0x4000) (local.get $used))))
      (then (return (call $host_write (local.get $fd) (local.get $data) (local.get $size)))))
    (memory.copy
      (i32.add (i32.add (global.get $shared) (i32.const 1024)) (local.get $used))
      (local.get $data)
      (local.get $size))
    (i32.store offset=24 (global.get $shared) (i32.add (local.get $used) (local.get $size)))
    (local.get $size)))
