;; A plugin written from the WIT alone, with no helper and no bindings. It emits each page's status.
(module
  ;; A method is imported by its name in the WIT, and takes its resource's handle first.
  (import "scrape:plugin/host@1.0.0" "[method]page.status" (func $status (param i32) (result i32)))
  ;; A string is passed as its address and its length.
  (import "scrape:plugin/host@1.0.0" "[method]output.emit" (func $emit (param i32 i32 i32 i32 i32)))

  (memory (export "memory") 1)
  ;; Bytes 0 to 11 stay zero, which as a `result<_, string>` is success.
  ;; The record's kind is at 16, and its JSON is at 32. The three zeros are at 42 to 44.
  (data (i32.const 16) "page")
  (data (i32.const 32) "{\"status\":000}")

  ;; Stores the number's last decimal digit as an ASCII character. 48 is the code of `0`.
  (func $write_digit (param $address i32) (param $number i32)
    (i32.store8 (local.get $address) (i32.add (i32.const 48) (i32.rem_u (local.get $number) (i32.const 10)))))

  ;; The engine calls this for each page, with handles to the page and to the output.
  (func (export "scrape:plugin/extractor@1.0.0#extract") (param $page i32) (param $out i32) (result i32)
    (local $code i32)
    (local.set $code (call $status (local.get $page)))
    (call $write_digit (i32.const 42) (i32.div_u (local.get $code) (i32.const 100)))
    (call $write_digit (i32.const 43) (i32.div_u (local.get $code) (i32.const 10)))
    (call $write_digit (i32.const 44) (local.get $code))
    (call $emit (local.get $out) (i32.const 16) (i32.const 4) (i32.const 32) (i32.const 14))
    ;; The address of the result.
    (i32.const 0)))
