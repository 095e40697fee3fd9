<?php
// Answers every request, as WordPress's own index.php does behind a web server's rewrite rules.
define('WP_USE_THEMES', true);
require __DIR__ . '/config.php';
wp();
require ABSPATH . WPINC . '/template-loader.php';
