<%@ Page Language="C#" %>
<%@ Import Namespace="System.Data" %>
<script runat="server">
  DataTable Products() {
    var data = new DataSet();
    data.ReadXml(Server.MapPath("products.xml"));
    return data.Tables[0];
  }
  void Bind() { grid.DataSource = Products(); grid.DataBind(); }
  void Page_Load() { if (!IsPostBack) Bind(); }
  void Turn(object sender, GridViewPageEventArgs e) { grid.PageIndex = e.NewPageIndex; Bind(); }
  void Show(object sender, GridViewSelectEventArgs e) {
    var id = grid.DataKeys[e.NewSelectedIndex].Value;
    maker.Text = (string) Products().Select("id = '" + id + "'")[0]["maker"];
    grid.Visible = false;
  }
  // A postback that also pressed this button would show no rows.
  void Clear(object sender, EventArgs e) { grid.Visible = false; }
</script>
<!DOCTYPE html>
<html><head><title>Products</title></head><body>
<form id="form" runat="server">
  <asp:Button ID="clear" runat="server" Text="Clear" OnClick="Clear" />
  <asp:Label ID="maker" runat="server" />
  <asp:GridView ID="grid" runat="server" AllowPaging="true" PageSize="20" DataKeyNames="id"
      AutoGenerateSelectButton="true" OnPageIndexChanging="Turn" OnSelectedIndexChanging="Show">
    <PagerSettings Mode="NumericFirstLast" PageButtonCount="5" Position="TopAndBottom" />
    <PagerStyle CssClass="pager" />
    <RowStyle CssClass="row" />
  </asp:GridView>
</form>
</body></html>
