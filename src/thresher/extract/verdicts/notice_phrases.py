"""Match the phrases of notices in many languages: "Oops! Page not found", but not "404 T-shirt".

In the lists below, phrases are separated by commas or lines.
"""

import re
from enum import Enum, auto
from typing import NamedTuple

_NOT_FOUND = """
not found, be found, t find, not find, cannot find, unable to find, nothing found, nothing here
not exist, t exist, no longer exists, no longer available, no such page, page missing
page is missing, page has been removed, page has gone, page is gone, page has expired, error 404
404 error, http 404, seem to find, listing has ended
nicht gefunden, nicht finden, existiert nicht, gibt es nicht
nicht mehr verfügbar, fehler 404, introuvable, non trouvé, non trouvée, existe pas, existe plus
plus disponible, erreur 404, no encontrada, no encontrado, no existe, no se encontró
no se encuentra, no encontramos, no se ha encontrado, no pudimos encontrar, no hemos encontrado
ya no está disponible, não encontrada, não encontrado, não existe, não foi encontrada
não encontramos, erro 404, non trovata, non trovato, non esiste, non è stata trovata, errore 404
niet gevonden, bestaat niet, niet vinden, hittades inte, inte hittas, finns inte, ikke fundet
ikke funnet, finnes ikke, findes ikke, ei löytynyt, ei löydy, nie znaleziono, nie istnieje
nie została znaleziona, nie została odnaleziona, błąd 404, nenalezena, nebyla nalezena
nem található, nu a fost găsită, δεν βρέθηκε, bulunamadı, не найдена, не найден, не найдено
не существует, ошибка 404, не знайдено, не знайдена, tidak ditemukan, không tìm thấy
không tồn tại, ไม่พบหน้า, ไม่พบสินค้า, नहीं मिला, غير موجودة, غير موجود, لم يتم العثور, یافت نشد
پیدا نشد, לא נמצא, 見つかりません, 存在しません, 未找到, 找不到, 不存在, 没有找到, 찾을 수 없
존재하지 않
"""

_OUT_OF_ORDER = """
service unavailable, temporarily unavailable, currently unavailable, is unavailable
site unavailable, page unavailable, not available, t available, server error, internal error
database error, application error, system error, unexpected error, error occurred
error has occurred, been an error, was an error, was a problem, is a problem, error establishing
bad gateway, gateway timeout, time out, timed out, bad request, went wrong, gone wrong
technical difficulties, technical problems, technical issues, for maintenance, under maintenance
undergoing maintenance, scheduled maintenance, site maintenance, maintenance mode
maintenance in progress, under construction, be back, right back, back soon, back shortly, is down
is offline, site offline, temporarily down, temporarily offline, temporarily closed, over capacity
overloaded, too busy, is busy, server busy, try again later, error 500, error 502, error 503
error 504, 500 error, 503 error, fetch failed, critical error
out of service, something broke, s not right, is unreachable, runtime error, having trouble
unable to load, failed to load, not be loaded, request failed, not be satisfied, back in a
updating the store, gleich wieder da, bald wieder da, revenons bientôt
wartungsarbeiten, wartungsmodus
nicht verfügbar, nicht erreichbar, serverfehler, schiefgelaufen, schief gelaufen, schiefgegangen
fehler aufgetreten, fehler ist aufgetreten, gleich zurück, bald zurück, en maintenance
maintenance en cours, indisponible, non disponible, erreur interne, erreur serveur
erreur est survenue, erreur s est produite, no disponible, no está disponible, en mantenimiento
error interno, error del servidor, salió mal, salido mal, producido un error, ocurrido un error
volvemos pronto, indisponível, em manutenção, erro interno, ocorreu um erro, deu errado
correu mal, non disponibile, in manutenzione, errore interno, verificato un errore, andato storto
niet beschikbaar, in onderhoud, serverfout, iets misgegaan, iets mis, fout opgetreden
inte tillgänglig, otillgänglig, gick fel, ikke tilgængelig, ikke tilgjengelig, gik galt, gikk galt
ei ole käytettävissä, huoltokatko, niedostępna, niedostępny, przerwa techniczna, prace techniczne
błąd serwera, wystąpił błąd, poszło nie tak, nedostupná, není dostupná, nem érhető el
indisponibil, δεν είναι διαθέσιμη, kullanılamıyor, bakımda, bakım çalışması, hata oluştu
sunucu hatası, ters gitti, недоступен, недоступна, технические работы, техническом обслуживании
ошибка сервера, пошло не так, произошла ошибка, недоступний, технічні роботи, tidak tersedia
terjadi kesalahan, dalam pemeliharaan, không khả dụng, đang bảo trì, xảy ra lỗi, ปิดปรับปรุง
ไม่พร้อมให้บริการ, เกิดข้อผิดพลาด, उपलब्ध नहीं, अनुपलब्ध, गलत हो गया, غير متوفرة, غير متاحة
غير متاح, حدث خطأ, تحت الصيانة, قيد الصيانة, אינו זמין, メンテナンス中, 利用できません
利用いただけません, エラーが発生, サーバーエラー, システムエラー, 不可用, 维护中, 維護中, 系统维护
系統維護, 网站维护, 正在维护, 服务器错误, 内部错误, 伺服器錯誤, 出错了, 系统繁忙, 無法使用
점검 중, 시스템 점검, 서비스 점검, 사용할 수 없, 이용할 수 없, 오류가 발생, 서버 오류
"""

_REFUSAL = """
too many requests, rate limit exceeded, rate limit reached, rate limited, quota exceeded
error 429, going too fast, access restricted
access denied, 403 forbidden, 401 unauthorized, error 403, permission denied
not authorized, request blocked, been blocked, zu viele anfragen, zugriff verweigert
trop de requêtes, accès refusé, demasiadas solicitudes, demasiadas peticiones, acceso denegado
muitas solicitações, muitas requisições, acesso negado, troppe richieste, accesso negato
te veel verzoeken, toegang geweigerd, zbyt wiele żądań, zbyt wiele zapytań, çok fazla istek
много запросов, доступ запрещен, доступ запрещён, terlalu banyak permintaan, リクエストが多すぎ
アクセスが集中, 请求过多, 过于频繁, 访问被拒绝, 요청이 너무 많, 너무 많은 요청
"""

_LOGIN = """
please sign in, please log in, please login, login required, sign in required, in to continue
login to continue, to your account, must be logged in, must log in, must sign in, need to log in
need to sign in, in to view, in to see, authentication required, session expired
session has expired, bitte anmelden, melden sie sich an, anmeldung erforderlich
veuillez vous connecter, connectez vous, connexion requise, inicia sesión, inicie sesión
faça login, effettua l accesso, войдите, требуется авторизация, ログインしてください
ログインが必要, 请登录, 请先登录, 請登入, 로그인이 필요
"""

# These are as often the name of a thing.
_BARE_OUT_OF_ORDER = """
error, oops, whoops, uh oh, sorry, unavailable, maintenance, offline, coming soon
fehler, wartung, erreur, oups, mantenimiento, erro, manutenção, errore, manutenzione, fout
onderhoud, błąd, hata, ошибка, помилка, خطأ, エラー, メンテナンス, 错误, 錯誤, 오류
"""
_BARE_REFUSAL = "forbidden, unauthorized, slow down"
_BARE_LOGIN = """
welcome back, members only, sign up
login, log in, sign in, signin, log on, anmelden, anmeldung, einloggen, connexion, se connecter
iniciar sesión, iniciar sessão, entrar, accedi, inloggen, logga in, logg inn, log ind, kirjaudu
zaloguj, logowanie, přihlášení, giriş yap, вход, войти, авторизация, вхід, masuk, đăng nhập
เข้าสู่ระบบ, تسجيل الدخول, ログイン, 登录, 登入, 로그인
"""

# What may stand beside a phrase in a heading that says nothing else.
_FILLERS = """
a an the this that it s we re ll ve you your our i m is are was were be being been has have had
can could couldn cannot doesn does did didn isn seems seem looks like appears to of on at for and
or but page pages product item article file content resource listing post document url link site
website web server service services store shop system http status code requested request
looking wanted something there here now right moment currently temporarily briefly soon shortly
later again try please hmm oh no ooops ouch apologies unfortunately will end side experiencing
having some doing performing down scheduled planned routine check back in minute connection
database backend unknown temporary anymore customer member account register create processing
while occured directory whoa client exception few minutes führen durch nous
die der das diese dieser dieses ein es ist sind wir sie seite webseite produkt
artikel dienst leider wurde konnte kann konnten werden vorübergehend derzeit zurzeit momentan
etwas interner hoppla ups gesuchte angeforderte entschuldigung tut uns leid wegen la le l ce cette
cet une un n est que vous recherchez cherchez demandée produit serveur du de désolé temporairement
momentanément actuellement pour continuer el esta este lo sentimos página pagina producto servicio
sitio servidor algo se ha temporalmente buscas estamos vaya para continuar o produto serviço
temporariamente desculpe ops do está il questa prodotto servizio sito temporaneamente
momentaneamente qualcosa si è spiacenti del deze het er ging een dienst tijdelijk helaas oeps
interne sidan kunde tjänsten är något siden blev ble noget noe tjenesten sivua palvelu strona
strony produktu usługa serwis chwilowo tymczasowo coś się stránka služba az oldal serviciu η
σελίδα υπηρεσία sayfa ürün hizmet servis bir şeyler sitemiz şu anda страница товар сервис сайт
служба временно внутренняя что то на ведутся извините слишком упс такой сторінку сторінка сервіс
тимчасово halaman produk layanan situs sedang trang dịch vụ hệ thống đã
ที่คุณต้องการขออภัยบริการเว็บไซต์ชั่วคราว पृष्ठ पेज सेवा है कुछ الصفحة الخدمة الموقع عذرا ما صفحه
הדף העמוד השירות
お探しのページは商品がでした指定されたサービスを現在ただいまです一時的にごしましておりますん申し訳あ
抱歉对不起很您你访问的页面頁网網站该此商品服务務器暂时暫時正在请稍后再试升级已或了啦 죄송합니다
페이지를 상품을 요청하신 서비스를 일시적으로 현재 습니다 입니다 했음 안내
"""

# What the sentence under a notice says to the visitor.
_APOLOGIES = """
sorry, apolog, try again, check back, come back, be back, back soon, back shortly, back online
looking for, you requested, requested url, requested page, we couldn, we can t, we cannot
we could not, we re working, we are working, been moved, been removed, mistyped, check the address
check the url, home page, homepage, inconvenience, your patience, please wait, please sign in
please log in, to continue, forgot your password, too many requests, temporarily unavailable
scheduled maintenance, leider, entschuldig, versuchen sie, später erneut, gesuchte seite
startseite, désolé, réessay, vous recherchez, vous cherchez, page demandée, lo sentimos, disculp
inténtalo, inténtelo, más tarde, que buscas, desculp, tente novamente, mais tarde, você procura
spiacenti, ci scusiamo, riprova, stai cercando, helaas, probeer het, försök igen, prøv ig
przepraszamy, spróbuj, tekrar dene, üzgünüz, извинит, к сожалению, попробуйте, повторите
спробуйте, coba lagi, thử lại, ลองใหม่, ขออภัย, المحاولة, 申し訳, しばらく, お探しの, 再度, 抱歉
稍后, 稍後, 您访问的, 죄송, 잠시 후, 다시 시도
"""


# In scripts that put no space between words, or join endings to them, each character counts as one.
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
# "Server error on login" is a report of one.
_SAYS_WHERE = re.compile(r"(?<! log) on (?!our |this )")
_SENTENCE_END = re.compile(r"[.?!]\s|\s\(|[。！]")
_LONGEST = 160  # characters


class Topic(Enum):
    """What a notice is about."""

    NOT_FOUND = auto()
    OUT_OF_ORDER = auto()
    REFUSAL = auto()
    LOGIN = auto()


class Notice(NamedTuple):
    """A text that is a notice and nothing more."""

    topic: Topic
    text: str
    is_bare: bool  # a word such as "Error" or "Maintenance"


def normalized_words(text: str) -> str:
    """Return the words in lower case and without punctuation, with a space on each side."""
    return f" {' '.join(_WORD.findall(text.casefold()))} "


def _split_phrases(text: str) -> list[str]:
    return [normalized_words(phrase) for phrase in re.split("[,\n]", text.strip())]


_STATUSES = {
    **dict.fromkeys(("404", "410"), Topic.NOT_FOUND),
    **dict.fromkeys(("401", "403", "429"), Topic.REFUSAL),
    **dict.fromkeys(("500", "502", "503", "504"), Topic.OUT_OF_ORDER),
}
_PHRASES = [
    (phrase, topic, is_bare)
    for text, topic, is_bare in (
        (_NOT_FOUND, Topic.NOT_FOUND, False),
        (_REFUSAL, Topic.REFUSAL, False),
        (_OUT_OF_ORDER, Topic.OUT_OF_ORDER, False),
        (_LOGIN, Topic.LOGIN, False),
        (_BARE_REFUSAL, Topic.REFUSAL, True),
        (_BARE_OUT_OF_ORDER, Topic.OUT_OF_ORDER, True),
        (_BARE_LOGIN, Topic.LOGIN, True),
    )
    for phrase in _split_phrases(text)
]
_VOCABULARY = frozenset(
    word
    for text in (normalized_words(_FILLERS), *(row[0] for row in _PHRASES))
    for word in text.split()
)
_VOCABULARY |= {str(status) for status in range(400, 530)}
# Some are only a word's start, so the space after them goes.
_APOLOGY_STARTS = [phrase.rstrip() for phrase in _split_phrases(_APOLOGIES)]


def match_notice(text: str, site_name: str = "") -> Notice | None:
    """Return the notice if the whole text is one. It may name the site: "Acme is down"."""
    if len(text) > _LONGEST:
        return None
    if topic := _STATUSES.get(text):
        return Notice(topic, text, is_bare=True)
    said = normalized_words(text)
    if site_name and not _VOCABULARY.issuperset(normalized_words(site_name).split()):
        said = said.replace(normalized_words(site_name), " this site ")
    if not _VOCABULARY.issuperset(said.split()) or _SAYS_WHERE.search(said):
        return None
    found = (Notice(topic, text, is_bare) for phrase, topic, is_bare in _PHRASES if phrase in said)
    return next(found, None)


def find_notice(text: str) -> Notice | None:
    """Return the first sentence that is a notice, as in "Lost in space? Page not found"."""
    found = filter(None, map(match_notice, _SENTENCE_END.split(text[:_LONGEST])))
    return next((notice for notice in found if not notice.is_bare), None)


def is_apology(text: str) -> bool:
    """Return True if the text has the words that follow a notice, such as "try again"."""
    said = normalized_words(text)
    return any(start in said for start in _APOLOGY_STARTS)
