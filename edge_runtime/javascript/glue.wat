;; Joins QuickJS to the host, which never calls back into a guest that is waiting for it.
;;
;; A "handle" is quickjs-rs's box around a value. A "value" is QuickJS's own: a tag in the high
;; half and a pointer or an integer in the low half. guest/engine.js is the other side of this file.
(module
  (import "host" "operate" (func $operate (param i32 i32 i32 i32) (result i32)))
  (import "host" "take_reply" (func $take_reply (param i32)))
  (import "host" "write" (func $write (param i32 i32 i32)))

  (import "quickjs" "memory" (memory 0))
  (import "quickjs" "qjs_alloc" (func $allocate (param i32) (result i32)))
  (import "quickjs" "qjs_free" (func $free (param i32 i32)))
  (import "quickjs" "qjs_last_ptr" (func $result (result i32)))
  (import "quickjs" "qjs_last_len" (func $result_length (result i32)))
  (import "quickjs" "qjs_result_free" (func $free_result))
  (import "quickjs" "get_string" (func $get_string (param i32) (result i32)))
  (import "quickjs" "get_typed_array_buffer" (func $get_bytes (param i32 i32 i32 i32) (result i32)))
  (import "quickjs" "new_string" (func $new_string (param i32 i32) (result i32)))
  (import "quickjs" "new_uint8array" (func $new_bytes (param i32 i32 i32) (result i32)))
  (import "quickjs" "new_from_json" (func $new_from_json (param i32 i32 i32) (result i32)))
  (import "quickjs" "new_function" (func $new_function (param i32 i32) (result i32)))
  (import "quickjs" "promise_state" (func $promise_state (param i32 i32) (result i32)))
  (import "quickjs" "promise_result" (func $promise_result (param i32 i32) (result i32)))
  (import "quickjs" "free_value" (func $free_handle (param i32)))
  (import "quickjs" "run_gc" (func $collect_garbage))
  (import "quickjs" "new_handle" (func $new_handle (param i32 i64 i32) (result i32)))
  (import "quickjs" "JS_Call" (func $call (param i32 i64 i64 i32 i32) (result i64)))
  (import "quickjs" "JS_DupContext" (func $keep_context (param i32) (result i32)))
  (import "quickjs" "JS_Eval" (func $eval (param i32 i32 i32 i32 i32) (result i64)))
  (import "quickjs" "JS_ExecutePendingJob" (func $run_job (param i32 i32) (result i32)))
  (import "quickjs" "js_execute_sync_module"
    (func $execute_module (param i32 i32 i32) (result i32)))
  (import "quickjs" "JS_MakeError" (func $make_error (param i32 i32 i32 i32) (result i64)))

  ;; The page after QuickJS's own memory is ours. quickjs.py knows the first two and $reply.
  (global $output_state i32 (i32.const 0x120000)) ;; the length held, then its descriptor
  (global $output i32 (i32.const 0x120080))
  (global $output_room i32 (i32.const 0x7f80))
  (global $reply i32 (i32.const 0x128000))
  (global $reply_room i32 (i32.const 0x8000))
  (global $context i32 (i32.const 0x120008))
  (global $out i32 (i32.const 0x120010))
  (global $hooks i32 (i32.const 0x120018)) ;; six functions, named in guest/engine.js
  (global $arguments i32 (i32.const 0x120048))
  (global $native_name i32 (i32.const 0x120060))
  (data (i32.const 0x120060) "native")
  (global $polls (mut i32) (i32.const 0))

  ;; The slot after QuickJS's own.
  (table 610 funcref)
  (elem (i32.const 609) $on_rejection)

  (func $runtime (result i32) (i32.load offset=16 (i32.load (global.get $context))))

  (func $handle (param $value i64) (result i32)
    (call $new_handle (i32.load (global.get $context))
      (local.get $value) (call $keep_context (i32.load (global.get $context)))))

  (func $integer (param $number i32) (result i32)
    (call $handle (i64.extend_i32_u (local.get $number))))

  (func $undefined (result i32) (call $handle (i64.const 0x300000000)))

  (func $is_exception (param $value i64) (result i32)
    (i64.eq (i64.shr_u (local.get $value) (i64.const 32)) (i64.const 6)))

  ;; The low half of a value: an integer, or an object's address.
  (func $payload (param $handle i32) (result i32) (i32.load (local.get $handle)))

  (func $require (param $status i32) (if (local.get $status) (then unreachable)))

  (func $made (param $status i32) (result i32)
    (call $require (local.get $status))
    (i32.load (global.get $out)))

  ;; A copy of a string that ends in NUL. Its length is left at $out.
  (func $copy_string (param $handle i32) (result i32) (local $copy i32) (local $length i32)
    (call $require (call $get_string (local.get $handle)))
    (local.set $length (call $result_length))
    (local.set $copy (call $allocate (i32.add (local.get $length) (i32.const 1))))
    (memory.copy (local.get $copy) (call $result) (local.get $length))
    (i32.store8 (i32.add (local.get $copy) (local.get $length)) (i32.const 0))
    (call $free_result)
    (i32.store (global.get $out) (local.get $length))
    (local.get $copy))

  ;; Leaves the bytes of a string or of a Uint8Array in quickjs-rs's result.
  (func $get_content (param $handle i32)
    (call $require
      (if (result i32) (i32.eq (i32.load offset=4 (local.get $handle)) (i32.const -1))
        (then (call $get_bytes
          (local.get $handle) (global.get $out) (global.get $out) (global.get $out)))
        (else (call $get_string (local.get $handle))))))

  (func $hook (param $number i32) (param $a i64) (param $b i64) (param $c i64) (result i64)
    (i64.store (global.get $arguments) (local.get $a))
    (i64.store offset=8 (global.get $arguments) (local.get $b))
    (i64.store offset=16 (global.get $arguments) (local.get $c))
    (call $call
      (i32.load (global.get $context))
      (i64.load (i32.add (global.get $hooks) (i32.shl (local.get $number) (i32.const 3))))
      (i64.const 0x300000000) (i32.const 3) (global.get $arguments)))

  ;; Output

  (func $flush
    (if (i32.load (global.get $output_state)) (then
      (call $write
        (i32.load offset=4 (global.get $output_state))
        (global.get $output)
        (i32.load (global.get $output_state)))
      (i32.store (global.get $output_state) (i32.const 0)))))

  (func $print (param $fd i32) (param $content i32) (result i32)
    (local $length i32) (local $held i32)
    (call $get_content (local.get $content))
    (local.set $length (call $result_length))
    (if (i32.or
          (i32.ne (local.get $fd) (i32.load offset=4 (global.get $output_state)))
          (i32.gt_u
            (i32.add (local.get $length) (i32.load (global.get $output_state)))
            (global.get $output_room)))
      (then (call $flush)))
    (if (i32.gt_u (local.get $length) (global.get $output_room))
      (then (call $write (local.get $fd) (call $result) (local.get $length)))
      (else
        (local.set $held (i32.load (global.get $output_state)))
        (memory.copy
          (i32.add (global.get $output) (local.get $held)) (call $result) (local.get $length))
        (i32.store offset=4 (global.get $output_state) (local.get $fd))
        (i32.store (global.get $output_state) (i32.add (local.get $held) (local.get $length)))))
    (call $free_result)
    (call $undefined))

  ;; QuickJS asks every 10,000 steps. Flushing now and then keeps a busy program's output live.
  (func (export "host_interrupt") (result i32)
    (global.set $polls (i32.add (global.get $polls) (i32.const 1)))
    (if (i32.eqz (i32.and (global.get $polls) (i32.const 63))) (then (call $flush)))
    (i32.const 0))

  ;; What `native` does

  ;; The host returns twice the reply's length, plus one if it is bytes rather than JSON.
  (func $perform (param $request i32) (param $content i32) (result i32)
    (local $text i32) (local $text_length i32) (local $answer i32) (local $length i32)
    (local $reply i32) (local $handle i32)
    (local.set $text (call $copy_string (local.get $request)))
    (local.set $text_length (i32.load (global.get $out)))
    (call $get_content (local.get $content))
    (local.set $answer (call $operate
      (local.get $text) (local.get $text_length) (call $result) (call $result_length)))
    (call $free_result)
    (call $free (local.get $text) (i32.add (local.get $text_length) (i32.const 1)))
    (local.set $length (i32.shr_u (local.get $answer) (i32.const 1)))
    (local.set $reply (global.get $reply))
    (if (i32.gt_u (local.get $length) (global.get $reply_room))
      (then (call $take_reply (local.tee $reply (call $allocate (local.get $length))))))
    (local.set $handle (call $made
      (if (result i32) (i32.and (local.get $answer) (i32.const 1))
        (then (call $new_bytes (local.get $reply) (local.get $length) (global.get $out)))
        (else (call $new_from_json (local.get $reply) (local.get $length) (global.get $out))))))
    (if (i32.ne (local.get $reply) (global.get $reply))
      (then (call $free (local.get $reply) (local.get $length))))
    (local.get $handle))

  (func $encode (param $text i32) (result i32) (local $handle i32)
    (call $get_content (local.get $text))
    (local.set $handle
      (call $made (call $new_bytes (call $result) (call $result_length) (global.get $out))))
    (call $free_result)
    (local.get $handle))

  (func $decode (param $bytes i32) (result i32) (local $handle i32)
    (call $get_content (local.get $bytes))
    (local.set $handle (call $new_string (call $result) (call $result_length)))
    (call $free_result)
    (if (result i32) (local.get $handle) (then (local.get $handle)) (else (call $undefined))))

  (func $evaluate (param $source i32) (param $name i32) (param $flags i32) (result i32)
    (local $length i32) (local $value i64)
    (local.set $name (call $copy_string (local.get $name)))
    (local.set $source (call $copy_string (local.get $source)))
    (local.set $length (i32.load (global.get $out)))
    (local.set $value (call $eval (i32.load (global.get $context))
      (local.get $source) (local.get $length) (local.get $name) (local.get $flags)))
    (call $free (local.get $source) (i32.add (local.get $length) (i32.const 1)))
    (if (result i32) (call $is_exception (local.get $value))
      (then (i32.const -1))
      (else (call $handle (local.get $value)))))

  (func $run_microtasks (result i32) (local $status i32)
    (loop $next
      (local.set $status (call $run_job (call $runtime) (global.get $out)))
      (br_if $next (i32.gt_s (local.get $status) (i32.const 0))))
    (if (result i32) (local.get $status) (then (i32.const -1)) (else (call $undefined))))

  (func $set_hook (param $number i32) (param $function i32) (result i32)
    (i64.store
      (i32.add (global.get $hooks) (i32.shl (local.get $number) (i32.const 3)))
      (i64.load (local.get $function)))
    (i32.store ;; its reference count
      (call $payload (local.get $function))
      (i32.add (i32.load (call $payload (local.get $function))) (i32.const 1)))
    (call $undefined))

  ;; `native(action, a, b, c)`. Returning -1 throws the pending exception.
  (func (export "host_call") (param i32 i32 i32 i32) (param $argv i32) (result i32)
    (local $a i32) (local $b i32)
    (local.set $a (i32.load offset=4 (local.get $argv)))
    (local.set $b (i32.load offset=8 (local.get $argv)))
    (block (block (block (block (block (block (block (block (block (block (block
      (br_table 0 1 2 3 4 5 6 7 8 9 10 (call $payload (i32.load (local.get $argv)))))
      (return (call $perform (local.get $a) (local.get $b))))
      (return (call $print (call $payload (local.get $a)) (local.get $b))))
      (return (call $encode (local.get $a))))
      (return (call $decode (local.get $a))))
      (return (call $evaluate
        (local.get $a) (local.get $b) (call $payload (i32.load offset=12 (local.get $argv))))))
      (return (call $run_microtasks)))
      (return (call $set_hook (call $payload (local.get $a)) (local.get $b))))
      (return (call $integer (i32.load16_u offset=6 (call $payload (local.get $a)))))) ;; its class
      (return (call $integer (call $made (call $promise_state (local.get $a) (global.get $out))))))
      (return (call $made (call $promise_result (local.get $a) (global.get $out)))))
    (call $fill_holes))

  ;; What QuickJS asks of us, passed on to the hooks

  (func $ask (param $hook i32) (param $a i32) (param $b i32) (param $length i32) (result i32)
    (local $answer i64) (local $handle i32) (local $text i32)
    (local.set $answer (call $hook
      (local.get $hook) (i64.load (local.get $a)) (i64.load (local.get $b)) (i64.const 0)))
    (call $require (call $is_exception (local.get $answer)))
    (local.set $text (call $copy_string (local.tee $handle (call $handle (local.get $answer)))))
    (i32.store (local.get $length) (i32.load (global.get $out)))
    (call $free_handle (local.get $handle))
    (call $free_handle (local.get $a))
    (call $free_handle (local.get $b))
    (local.get $text))

  (func (export "host_module_normalize") (param i32 i32 i32 i32) (param $length i32) (result i32)
    (call $ask (i32.const 1)
      (call $new_string (local.get 0) (local.get 1))
      (call $new_string (local.get 2) (local.get 3))
      (local.get $length)))

  (func (export "host_module_load") (param i32 i32) (param $length i32) (result i32)
    (call $ask (i32.const 2)
      (call $new_string (local.get 0) (local.get 1)) (call $undefined) (local.get $length)))

  (func $on_rejection
    (param i32) (param $promise i64) (param $reason i64) (param $handled i32) (param i32)
    (drop (call $hook (i32.const 3)
      (local.get $promise) (local.get $reason) (i64.extend_i32_u (local.get $handled)))))

  ;; These two stand in for QuickJS's own.

  ;; A module that throws also rejects a promise of the engine's, which nobody can handle.
  (func (export "js_execute_sync_module") (param i32 i32 i32) (result i32) (local $failed i32)
    (local.set $failed (call $execute_module (local.get 0) (local.get 1) (local.get 2)))
    (if (select (local.get $failed) (i32.const 0) (i32.load offset=40 (global.get $hooks)))
      (then (drop (call $hook (i32.const 5) (i64.const 0) (i64.const 0) (i64.const 0)))))
    (local.get $failed))

  (func (export "JS_MakeError") (param i32 i32 i32 i32) (result i64) (local $error i64)
    (local.set $error (call $make_error (local.get 0) (local.get 1) (local.get 2) (local.get 3)))
    (if (i64.ne (i64.load offset=32 (global.get $hooks)) (i64.const 0))
      (then (drop (call $hook (i32.const 4) (local.get $error) (i64.const 0) (i64.const 0)))))
    (local.get $error))

  ;; While building

  (func (export "new_native") (result i32) (local $native i32)
    (local.set $native (call $new_function (global.get $native_name) (i32.const 6)))
    (i32.store (global.get $context) (i32.load offset=8 (local.get $native)))
    (local.get $native))

  ;; Every page that a job writes to is copied, so what is allocated next should lie close together.
  (func $fill_holes (result i32) (local $end i32)
    (local.set $end (call $allocate (i32.const 0x200000)))
    (call $free (local.get $end) (i32.const 0x200000))
    (loop $next (br_if $next (i32.lt_u (call $allocate (i32.const 1)) (local.get $end))))
    (call $undefined))

  (func (export "settle")
    (i32.store offset=180 (call $runtime) (i32.const 609)) ;; the tracker of rejected promises
    (call $collect_garbage)
    (i32.store offset=116 (call $runtime) ;; the heap's size at the next collection
      (i32.add (i32.load offset=24 (call $runtime)) (i32.const 0x400000)))
    (drop (call $fill_holes)))

  ;; For each job

  (func (export "run") (param $seed_low i32) (param $seed_high i32)
    (i32.store offset=288 (i32.load (global.get $context)) ;; the state of Math.random, never zero
      (i32.or (local.get $seed_low) (i32.const 1)))
    (i32.store offset=292 (i32.load (global.get $context)) (local.get $seed_high))
    (call $require (call $is_exception
      (call $hook (i32.const 0) (i64.const 0) (i64.const 0) (i64.const 0))))))
