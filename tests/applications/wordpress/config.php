<?php
// Takes the place of Debian's wp-config.php, which reads its settings from /etc.
define('ABSPATH', getenv('WP_ROOT') . '/');
define('WP_HOME', getenv('WP_HOME'));
define('WP_SITEURL', WP_HOME);
define('WP_DEFAULT_THEME', 'twentytwentyone');
define('DB_HOST', getenv('DB_HOST'));
define('DB_NAME', 'wordpress');
define('DB_USER', 'root');
define('DB_PASSWORD', '');
define('DB_CHARSET', 'utf8mb4');
define('DB_COLLATE', '');
$table_prefix = 'wp_';

// No calls home.
define('DISABLE_WP_CRON', true);
define('AUTOMATIC_UPDATER_DISABLED', true);
define('WP_HTTP_BLOCK_EXTERNAL', true);
require ABSPATH . 'wp-includes/plugin.php';
add_filter('pre_http_request', fn () => new WP_Error('offline', 'Requests are switched off'));
add_filter('pre_wp_mail', fn () => false);
add_filter('pre_option_show_avatars', fn () => 0);

require ABSPATH . 'wp-settings.php';
