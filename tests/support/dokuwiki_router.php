<?php
// Runs before each request to `DokuWiki` in dokuwiki.py. PHP's own server takes one at a time.

$folder = get_cfg_var('wiki_folder');
define('DOKU_CONF', "$folder/conf/");

if (PHP_SAPI === 'cli') {
    return; // the indexer
}

$log = "$folder/requests.jsonl";
if (in_array(count(file($log)) + 1, json_decode(file_get_contents("$folder/expiries.json")))) {
    foreach (glob("$folder/live/sess_*") as $session) {
        rename($session, tempnam("$folder/expired", 'sess_'));
    }
    // DokuWiki's cookie holds the encrypted password, with which it would begin a new session.
    array_map('unlink', glob("$folder/data/meta/_htcookiesalt*"));
}

function log_request($log, $status)
{
    $user = $_SERVER['REMOTE_USER'] ?? null;
    $line = [$_SERVER['REQUEST_METHOD'], $_SERVER['REQUEST_URI'], $status, $user];
    file_put_contents($log, json_encode($line) . "\n", FILE_APPEND);
}

$file = $_SERVER['DOCUMENT_ROOT'] . $_SERVER['SCRIPT_NAME'];
if (is_file($file) && str_ends_with($file, '.php')) {
    header_register_callback(fn() => log_request($log, http_response_code()));
} else {
    log_request($log, is_file($file) ? 200 : 404);
}
return false; // the server goes on as it would without a router
